-- KEYS: the change log. ARGV: XRANGE or XREVRANGE, the first and last id, a count. Reply: that command's.
return redis.call(ARGV[1], require('typed')(KEYS[1], 'stream'), ARGV[2], ARGV[3], 'COUNT', ARGV[4])
