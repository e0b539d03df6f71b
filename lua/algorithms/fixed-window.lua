-- Windows aligned to the epoch. A cell holds what was spent and the end of the window that it was spent in.
--
-- Every algorithm is a function of a meter and its request that returns:
--   keepUntil, slack          how long a cell written now matters, and how much longer its table may keep it
--   used(raw)                 what counts against the capacity now; `raw` is false, or any string
--   spend(raw, used, added)   the new cell, where `used` includes `added`
-- and, unless `request.brief` is set, as it is while every check passes:
--   wait(raw, need, added)    milliseconds until `need` of what is used no longer counts
--   refund(raw, amount, at)   the cell without `amount` that was spent at time `at`; nil to leave it
--   merge(raw, saved)         the cell with a saved one added
-- Each function takes the cell's number last. `spend` and `wait` may rely on `used` having been called.
return function(meter, request)
  local window = meter.window
  local ends = (math.floor(meter.ledger.now / window) + 1) * window
  local pack, unpack = struct.pack, struct.unpack

  local function used(raw)
    if not raw or #raw < 14 then
      return 0
    end
    local spent, spentEnds = unpack('<dI6', raw)
    return spentEnds == ends and spent > 0 and spent or 0
  end

  local function spend(_, total)
    return pack('<dI6', total, ends)
  end

  local algorithm = { keepUntil = ends, slack = 0, used = used, spend = spend }
  if request.brief then
    return algorithm
  end

  function algorithm.wait()
    return ends - meter.ledger.now
  end

  function algorithm.refund(raw, amount, at)
    return at >= ends - window and spend(raw, math.max(0, used(raw) - amount)) or nil
  end

  function algorithm.merge(raw, saved)
    return spend(raw, used(raw) + used(saved))
  end

  return algorithm
end
