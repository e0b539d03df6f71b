-- Windows aligned to the epoch. A cell holds what was spent and the end of the window that it was spent in.
--
-- Every algorithm is a function of a meter that returns:
--   keepUntil, slack          how long a cell written now matters, and how much longer its table may keep it
--   used(raw, cell)           what counts against the capacity now; `raw` is false, or any string
--   spend(raw, used, added)   the new cell, where `used` includes `added`
--   wait(raw, need, added)    milliseconds until `need` of what is used no longer counts
--   refund(raw, amount, at)   the cell without `amount` that was spent at time `at`; nil to leave it
--   merge(raw, saved)         the cell with a saved one added
-- `spend` and the functions after it take the cell's number last, and may rely on `used` having been called.
return function(meter)
  local now, window = meter.ledger.now, meter.window
  local ends = (math.floor(now / window) + 1) * window
  local pack, unpack = struct.pack, struct.unpack

  local function used(raw)
    if not raw or #raw < 14 then
      return 0
    end
    local spent, spentEnds = unpack('<dI6', raw)
    return spentEnds == ends and spent > 0 and spent or 0
  end

  return {
    keepUntil = ends,
    slack = 0,
    used = used,
    spend = function(_, total)
      return pack('<dI6', total, ends)
    end,
    wait = function()
      return ends - now
    end,
    refund = function(raw, amount, at)
      return at >= ends - window and pack('<dI6', math.max(0, used(raw) - amount), ends) or nil
    end,
    merge = function(raw, saved)
      return pack('<dI6', used(raw) + used(saved), ends)
    end,
  }
end
