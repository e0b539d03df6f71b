-- A rule's live limit: one field of a partition's `limits` hash, which never expires.
-- Doubles: when a pin ends (0: no pin), the limit after it, then pairs of (since, limit), newest first. Token buckets
-- read the older pairs to refill at the rate that held at the time.

local HEAD, PAIR = 16, 16

-- Returns, as of `now`: the record with a lapsed pin folded into its pairs, the limit, when its pin ends, and the limit
-- without the pin. Nil when the record is missing or damaged.
return function(key, rule, now)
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
