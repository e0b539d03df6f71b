-- KEYS: the leader hash. ARGV: the term to end. Any other term is left alone.
if require('leader').holds(KEYS[1], ARGV[1]) then
  redis.call('HSET', KEYS[1], 'lapses', 0)
end
