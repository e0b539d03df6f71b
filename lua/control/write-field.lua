-- KEYS: a hash. ARGV: field, value, and how long the hash lasts if no one writes to it again (ms).
redis.call('HSET', require('typed')(KEYS[1], 'hash'), ARGV[1], ARGV[2])
require('clock').expire(KEYS[1], tonumber(ARGV[3]))
