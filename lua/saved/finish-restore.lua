-- ARGV: the database's id, the `ready` name (see marker.lua), then the ids of its rules.
-- Reply: 1, or 0 with nothing changed when one of them is not restored, because Redis was emptied again.
local marker = require('saved/marker')
for i = 3, #ARGV do
  if redis.call('HGET', marker.key, 'at:' .. ARGV[i]) ~= marker.DONE then
    return 0
  end
end
redis.call('HSET', marker.key, 'database', ARGV[1], 'ready', ARGV[2])
redis.call('HDEL', marker.key, 'since')
return 1
