-- Stores `encode(cell)` in each of a meter's cells for which `chosen[cell]` is set. The cells must have been read.
local cells = require('counters/cells')

return function(request, meter, chosen, encode)
  local amounts = {}
  for cell = meter.first, meter.last do
    amounts[cell] = chosen[cell] and 1 or 0
  end
  cells.write(request, meter, amounts, amounts, function(_, _, _, cell)
    return encode(cell)
  end)
end
