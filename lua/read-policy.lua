-- KEYS: the policy hash. ARGV: the version that the caller has.
-- Reply: version, node, at and, unless the caller has it, json; nil when the policy is missing or damaged.
local fields = redis.pcall('HMGET', KEYS[1], 'version', 'node', 'at')
if fields[1] == ARGV[1] and fields[2] and tonumber(fields[3]) then
  return fields
end
return require('policy').intact(KEYS[1])
