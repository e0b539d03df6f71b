-- Brings a partition's limits in line with a policy, unless they follow that one or a later one already.
-- It also drops the ledgers of rules that were removed long ago.
-- KEYS: the `limits` and `ledgers` hashes. ARGV: the policy's time, then for each rule its name, its configured limit,
-- and the least and most that its live limit may be. With the time alone, nothing is written.
-- Reply: 1 when in line, else 0.
local hash = require('counters/limit-hash')
local ledgers = require('counters/ledger')
local loadLimit = require('counters/limit')

if hash.mark(KEYS[1], ':policy') >= tonumber(ARGV[1]) then
  return 1
elseif ARGV[2] == nil then
  return 0
end
local now, kept = require('clock').now(), { [':policy'] = true, [':term'] = true }
for i = 2, #ARGV - 3, 4 do
  local rule, configured, least, most = ARGV[i], tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2]), tonumber(ARGV[i + 3])
  local _, _, _, unpinned = loadLimit(KEYS[1], rule, now)
  hash.set(KEYS[1], rule, now, math.max(least, math.min(most, unpinned or configured)))
  kept[rule] = true
  if least < most then
    redis.call('HSET', KEYS[1], ':adaptive:' .. rule, '')
    kept[':adaptive:' .. rule] = true
  end
end
for _, rule in ipairs(redis.call('HKEYS', KEYS[1])) do
  if not kept[rule] then
    redis.call('HDEL', KEYS[1], rule)
  end
end
for _, id in ipairs(redis.pcall('HKEYS', KEYS[2])) do
  local newest = not kept[id:match('^[^:]*')] and ledgers.load(KEYS[2], id, now).tables[1]
  if newest and newest.keep + ledgers.LINGER_MS < now then
    redis.call('HDEL', KEYS[2], id)
  end
end
redis.call('HSET', KEYS[1], ':policy', ARGV[1])
return 1
