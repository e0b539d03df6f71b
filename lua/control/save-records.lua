-- Replaces all control records and logs changes, for the leader alone.
-- KEYS: the leader hash, the records hash, the change log.
-- ARGV: term, the number of records, a rule name and JSON for each, then each change as JSON.
-- Reply: 1, or 0 when the term is over. The records never expire.
if not require('leader').holds(KEYS[1], ARGV[1]) then
  return 0
end
local last = 2 + 2 * tonumber(ARGV[2])
redis.call('UNLINK', KEYS[2])
for i = 3, last, 2 do
  redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1])
end
for i = last + 1, #ARGV do
  require('control/changes').append(KEYS[3], ARGV[i])
end
return 1
