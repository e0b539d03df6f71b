-- Starts a save, which voids any other. ARGV: the database's id, and its serial for this partition.
-- Reply: the new serial; nil when the partition has not been restored from that database, so must not overwrite it.
local marker = require('saved/marker')
local database, serial, ready = unpack(redis.call('HMGET', marker.key, 'database', 'serial', 'ready'))
serial = tonumber(serial)
if not ready or not serial or database ~= ARGV[1] or serial < tonumber(ARGV[2]) then
  return false
end
-- From the clock, so that a Redis that went back does not use a serial twice.
serial = math.max(serial + 1, math.floor(require('clock').now()))
redis.call('HSET', marker.key, 'serial', string.format('%.0f', serial), 'open', 1)
return serial
