-- Adopts an emptied partition, and reopens the finished rules of one that went back in time (see marker.lua).
-- ARGV: the database's id, its serial for this partition. Reply: the marker's fields and values.
local marker = require('saved/marker')
local database, serial, since = unpack(redis.call('HMGET', marker.key, 'database', 'serial', 'since'))
serial = tonumber(serial)

if not database or not serial then
  redis.call('HSET', marker.key, 'database', ARGV[1], 'serial', ARGV[2])
elseif database == ARGV[1] and serial < tonumber(ARGV[2]) then
  local fields = redis.call('HGETALL', marker.key)
  for i = 1, #fields, 2 do
    if fields[i]:sub(1, 3) == 'at:' and fields[i + 1]:sub(1, 1) ~= marker.ADD then
      redis.call('HSET', marker.key, fields[i], marker.CATCH_UP)
    end
  end
  since = string.format('%.0f', math.min(serial, tonumber(since) or serial))
  redis.call('HSET', marker.key, 'serial', ARGV[2], 'since', since)
  redis.call('HDEL', marker.key, 'ready', 'open')
end
return redis.call('HGETALL', marker.key)
