-- KEYS: a partition's `limits` hash. ARGV: the rule, its configured limit, then the pinned limit and for how many
-- milliseconds; without those two, ends the pin.
local loadLimit = require('counters/limit')
local storeLimit = require('counters/store-limit')

local now = require('clock').now()
local record, _, _, unpinned = loadLimit(KEYS[1], ARGV[1], now)
unpinned = unpinned or tonumber(ARGV[2])
if ARGV[3] then
  storeLimit(KEYS[1], ARGV[1], record, now, tonumber(ARGV[3]), now + ARGV[4], unpinned)
else
  storeLimit(KEYS[1], ARGV[1], record, now, unpinned, 0, 0)
end
