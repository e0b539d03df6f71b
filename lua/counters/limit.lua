-- A rule's live limit: one field of a partition's `limits` hash, which never expires.
-- Doubles: when a pin ends (0: no pin), the limit after it, then pairs of (since, limit), newest first. Token buckets
-- read the older pairs to refill at the rate that held at the time.

local HEAD, PAIR = 16, 16
local MOST_PAIRS = 8

-- The record as of `now`, with a lapsed pin folded into the pairs; nil when it is missing or damaged.
local function load(key, rule, now)
  local record = redis.pcall('HGET', key, rule)
  if type(record) ~= 'string' or #record < HEAD + PAIR or #record % PAIR ~= 0 then
    return nil
  end
  local pinEnds, afterPin, _, limit = struct.unpack('<dddd', record)
  if not (limit >= 0 and limit <= 1e12 and afterPin >= 0 and afterPin <= 1e12) then
    return nil
  end
  if pinEnds > 0 and pinEnds <= now then
    return struct.pack('<dddd', 0, 0, pinEnds, afterPin) .. record:sub(HEAD + 1), afterPin, 0, afterPin
  end
  return record, limit, pinEnds, pinEnds > 0 and afterPin or limit
end

local function store(key, rule, record, now, limit, pinEnds, afterPin)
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

-- The integral of the limit over the `span` milliseconds before `now`.
local function integral(record, now, span)
  local sum, covered = 0, 0
  for position = HEAD + 1, #record, PAIR do
    local since, limit = struct.unpack('<dd', record, position)
    if now - since >= span or position + PAIR > #record then
      return sum + (span - covered) * limit
    end
    local reach = math.max(covered, now - since)
    sum, covered = sum + (reach - covered) * limit, reach
  end
end

return { load = load, store = store, integral = integral }
