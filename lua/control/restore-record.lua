-- KEYS: the records hash, the offers hash. ARGV: rule name, record as JSON, a name for this offer.
-- The leader replaces the records at every tick, so the record is also left among the offers, which last a minute.
local typed = require('typed')
redis.call('HSETNX', typed(KEYS[1], 'hash'), ARGV[1], ARGV[2])
redis.call('HSET', typed(KEYS[2], 'hash'), ARGV[3], ARGV[2])
require('clock').expire(KEYS[2], 60000)
