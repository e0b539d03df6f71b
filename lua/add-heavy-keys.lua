-- KEYS: the sorted set of heavy keys, which keeps its heaviest members and expires ten minutes after the last call.
-- ARGV: how many members to keep, then pairs of member and count.
for i = 2, #ARGV, 2 do
  if type(redis.pcall('ZINCRBY', KEYS[1], ARGV[i + 1], ARGV[i])) == 'table' then
    return redis.call('UNLINK', KEYS[1])
  end
end
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -1 - ARGV[1])
require('clock').expire(KEYS[1], 600000)
