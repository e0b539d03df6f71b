-- KEYS: a hash. ARGV: 'take' to remove it as well. Reply: its fields and values.
local fields = redis.call('HGETALL', require('typed')(KEYS[1], 'hash'))
if ARGV[1] == 'take' and #fields > 0 then
  redis.call('UNLINK', KEYS[1])
end
return fields
