-- The only source of time and expiry for every script. Tests replace this file.

-- Redis's time in milliseconds, in steps of 1/32 so that it packs into six bytes without rounding.
local function clock()
  local time = redis.call('TIME')
  local ticks = time[2] * 0.032
  return time[1] * 1000 + (ticks - ticks % 1) / 32
end

local function expire(key, ms)
  redis.call('PEXPIRE', key, string.format('%.0f', math.ceil(ms)))
end

return { now = clock, expire = expire }
