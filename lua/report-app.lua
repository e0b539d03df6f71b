-- KEYS: a sorted set of processes' last reports, by time; it expires with the last of them.
-- ARGV: this process's previous report, its new one, and for how many milliseconds a report counts.
-- Reply: how many reports there are.
local clock = require('clock')

local now = math.floor(clock.now())
redis.call('ZREM', require('typed')(KEYS[1], 'zset'), ARGV[1])
redis.call('ZADD', KEYS[1], now, ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[3])
clock.expire(KEYS[1], tonumber(ARGV[3]))
return redis.call('ZCARD', KEYS[1])
