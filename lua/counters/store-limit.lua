-- Writes a rule's live limit (see limit.lua), keeping the last few that came before it.

local HEAD, PAIR = 16, 16
local MOST_PAIRS = 8

return function(key, rule, record, now, limit, pinEnds, afterPin)
  local past = record and record:sub(HEAD + 1) or ''
  if past == '' or struct.unpack('<d', past, 9) ~= limit then
    past = struct.pack('<dd', now, limit) .. past
  end
  if #past > MOST_PAIRS * PAIR then
    -- The two oldest become one at the lower limit, which can only refill too little.
    local kept = (MOST_PAIRS - 1) * PAIR
    local _, newer, since, older = struct.unpack('<dddd', past, kept + 1)
    past = past:sub(1, kept) .. struct.pack('<dd', since, math.min(newer, older))
  end
  redis.call('HSET', key, rule, struct.pack('<dd', pinEnds, afterPin) .. past)
end
