-- The policy hash: json, version (the start of the json's SHA-1), node and at (milliseconds). It never expires.

local function intact(key)
  local fields = redis.pcall('HMGET', key, 'version', 'node', 'at', 'json')
  local whole = fields[1] and fields[2] and tonumber(fields[3]) and fields[4]
  return whole and redis.sha1hex(fields[4]):sub(1, 16) == fields[1] and fields or nil
end

return { intact = intact }
