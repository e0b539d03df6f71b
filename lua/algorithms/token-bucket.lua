-- A cell holds what is missing from a full bucket, and when that was so (in 1/32 ms). Storing what was spent rather
-- than what is left is why a changed limit keeps it. See fixed-window.lua for the contract.
local limits = require('counters/limit')

return function(meter)
  local window, record, real = meter.window, meter.record, meter.ledger.real
  local ticks = math.floor(meter.ledger.now * 32)
  local limit = meter.limit * meter.fraction
  local steadyMs = record and real - struct.unpack('<d', record, 17) or math.huge
  local refillMs = limit > 0 and math.max(window, math.min(window * meter.capacity / limit, 1e11)) or window
  local pack, unpack = struct.pack, struct.unpack

  local function used(raw)
    if not raw or #raw < 14 then
      return 0
    end
    local spent, at = unpack('<dI6', raw)
    local span = (ticks - at) / 32
    if span < 0 then
      return span > -window and spent > 0 and spent or 0
    elseif span <= steadyMs then
      spent = spent - span * limit / window
    else
      spent = spent - limits.integral(record, real, span) * meter.fraction / window
    end
    return spent > 0 and spent or 0
  end

  return {
    keepUntil = meter.ledger.now + refillMs,
    slack = refillMs,
    used = used,
    spend = function(_, total)
      return pack('<dI6', total, ticks)
    end,
    wait = function(_, need)
      return limit > 0 and need * window / limit or window
    end,
    refund = function(raw, amount, at)
      return ticks / 32 - at < refillMs and pack('<dI6', math.max(0, used(raw) - amount), ticks) or nil
    end,
    merge = function(raw, saved)
      return pack('<dI6', used(raw) + used(saved), ticks)
    end,
  }
end
