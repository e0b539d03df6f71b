-- A cell holds what is missing from a full bucket, and when that was so (in 1/32 ms). Storing what was spent rather
-- than what is left is why a changed limit keeps it. See fixed-window.lua for the contract.
return function(meter, request)
  local window, limit = meter.window, meter.limit * meter.fraction
  local ticks, perTick = math.floor(meter.ledger.now * 32), limit / window / 32
  local steadyTicks = meter.record and (meter.ledger.real - struct.unpack('<d', meter.record, 17)) * 32 or math.huge
  local refillMs = meter.capacity > limit and math.min(window * meter.capacity / limit, 1e11) or window
  local pack, unpack = struct.pack, struct.unpack

  local function used(raw)
    if not raw or #raw < 14 then
      return 0
    end
    local spent, at = unpack('<dI6', raw)
    local span = ticks - at
    if span < 0 then
      spent = -span / 32 < meter.window and spent or 0
    elseif span <= steadyTicks then
      spent = spent - span * perTick
    else
      local integral = require('counters/limit-integral')
      spent = spent - integral(meter.record, meter.ledger.real, span / 32) * meter.fraction / meter.window
    end
    return spent > 0 and spent or 0
  end

  local function spend(_, total)
    return pack('<dI6', total, ticks)
  end

  local algorithm = { keepUntil = meter.ledger.now + refillMs, slack = refillMs, used = used, spend = spend }
  if request.brief then
    return algorithm
  end

  function algorithm.wait(_, need)
    -- The debt that a lowered limit leaves is forgotten with its table.
    return math.min(limit > 0 and need * window / limit or window, meter.ledger.tables[1].keep - meter.ledger.now)
  end

  function algorithm.refund(raw, amount, at)
    return ticks / 32 - at < refillMs and spend(raw, math.max(0, used(raw) - amount)) or nil
  end

  function algorithm.merge(raw, saved)
    return spend(raw, used(raw) + used(saved))
  end

  return algorithm
end
