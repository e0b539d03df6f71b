-- Not a limit but the bookkeeping of `fair`: a cell is one number, a tenant's position or the round that all tenants
-- are in. See counters/judge.lua. A tenant that is forgotten starts level with the round.
local MEMORY_MS = 10000

return function(meter)
  local memory = math.max(meter.window, MEMORY_MS)
  return {
    keepUntil = meter.ledger.now + memory,
    slack = memory,
    used = function(raw)
      local position = raw and #raw == 8 and struct.unpack('<d', raw) or 0
      return position > 0 and position or 0
    end,
    spend = function(_, position)
      return struct.pack('<d', position)
    end,
  }
end
