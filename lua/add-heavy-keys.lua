-- KEYS: the sorted set of heavy keys, which keeps its heaviest members and expires ten minutes after the last call.
-- ARGV: how many members to keep, then pairs of member and count.
local key = require('typed')(KEYS[1], 'zset')
for i = 2, #ARGV, 2 do
  redis.call('ZINCRBY', key, ARGV[i + 1], ARGV[i])
end
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -1 - ARGV[1])
require('clock').expire(KEYS[1], 600000)
