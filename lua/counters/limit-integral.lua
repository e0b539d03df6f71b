local HEAD, PAIR = 16, 16

-- The integral of a live limit (see limit.lua) over the `span` milliseconds before `now`.
return function(record, now, span)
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
