-- KEYS: a partition's `limits` hash. ARGV: the writer's term and the end of its lease ('' for a writer that is not a
-- controller), then pairs of rule and limit. Reply: 1, or 0 when the lease has ended or a later term has written.
local hash = require('counters/limit-hash')

local now, latest, term = require('clock').now(), hash.mark(KEYS[1], ':term'), tonumber(ARGV[1])
if term then
  if term < latest or now > tonumber(ARGV[2]) then
    return 0
  end
  redis.call('HSET', KEYS[1], ':term', ARGV[1])
end
local unsynced = hash.mark(KEYS[1], ':policy') == 0
for i = 3, #ARGV, 2 do
  -- A leader that has not seen the latest policy may still steer a rule that is now static or gone.
  if not term or unsynced or redis.call('HEXISTS', KEYS[1], ':adaptive:' .. ARGV[i]) == 1 then
    hash.set(KEYS[1], ARGV[i], now, tonumber(ARGV[i + 1]))
  end
end
return 1
