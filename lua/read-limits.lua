-- KEYS: a partition's `limits` hash. ARGV: rules.
-- Reply, for each: nil, or three doubles: its limit, when its pin ends (or 0), and its limit without the pin.
local loadLimit = require('counters/limit')

local now, reply = require('clock').now(), {}
for i, rule in ipairs(ARGV) do
  local record, limit, pinEnds, unpinned = loadLimit(KEYS[1], rule, now)
  reply[i] = record and struct.pack('<ddd', limit, pinEnds, unpinned) or false
end
return reply
