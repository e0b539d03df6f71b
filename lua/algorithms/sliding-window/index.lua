-- A counter holds up to eleven Slices, oldest first, each a tenth of the window: the time of its last hit, its pace
-- (the shortest gap between its hits) and its count. Hits are taken to lie one pace apart, ending at the last. None is
-- then earlier than it really was, so no window admits more than the limit; steady traffic and bursts are exact, and
-- other hits count for at most one slice too long. See algorithms/index.lua for the contract.
return function(_, window, exactNow, brief)
  local now, sliceMs = math.floor(exactNow), math.ceil(window / Protocol.SLICES)
  local edge, latest, sliceStart = now - window, now + window, now - now % sliceMs

  local function used(raw)
    local hits = inline('algorithms/sliding-window/used')(raw, edge, latest)
    return hits
  end

  local function spend(raw, _, added)
    local slices = inline('algorithms/sliding-window/spend')(raw, added, now, edge, latest, sliceStart)
    return slices
  end

  local algorithm = { keepUntilMs = now + window, slackMs = window, used = used, spend = spend }
  if brief then
    return algorithm
  end
  algorithm.openedMs = edge + 1

  local function slicesOf(raw, slices)
    for position = 1, raw and #raw - Slice.BYTES + 1 or 0, Slice.BYTES do
      local last, pace, count = struct.unpack(Slice.FORMAT, raw, position)
      count = inline('algorithms/sliding-window/live')(last, pace, count, edge, latest)
      if count > 0 then
        slices[#slices + 1] = { last = last, pace = pace, count = count }
      end
    end
    return slices
  end

  local function join(slices)
    local raw = ''
    for _, slice in ipairs(slices) do
      raw = slice.count > 0 and raw .. struct.pack(Slice.FORMAT, slice.last, slice.pace, slice.count) or raw
    end
    return raw
  end

  function algorithm.wait(raw, need, added)
    for _, slice in ipairs(slicesOf(added > 0 and spend(raw, 0, added) or raw, {})) do
      if need <= slice.count then
        return slice.last - (slice.count - need) * slice.pace - edge
      end
      need = need - slice.count
    end
    return window
  end

  function algorithm.refund(raw, amount, at)
    local slices = slicesOf(raw, {})
    for _, slice in ipairs(slices) do
      if math.floor(slice.last / sliceMs) == math.floor(at / sliceMs) then
        slice.count = slice.count - amount
        return join(slices)
      end
    end
  end

  function algorithm.merge(raw, saved)
    local slices = slicesOf(raw, slicesOf(saved, {}))
    table.sort(slices, function(a, b)
      return a.last < b.last
    end)
    return join(slices)
  end

  return algorithm
end
