-- Gives back what was spent, unless its window has ended.
-- KEYS and ARGV[1]: see counters/request.lua. ARGV[2...]: ids under which to refund only once. The numbers are, for
-- each refund: its meter, cell, amount and the time of the charge; its id's index in ARGV (or 0) and life in ms.
local requests = require('counters/request')
local cells = require('counters/cells')
local put = require('counters/put')

local request, numbers = requests.open()
for _, meter in ipairs(request.meters) do
  cells.read(request, meter)
end
local refunded = {}
for at = 1, #numbers - 1, 6 do
  local meter, cell, amount, chargedAt, id, keepMs = unpack(numbers, at, at + 5)
  local raw = refunded[cell] or request.raws[cell]
  if raw and (id == 0 or redis.call('SET', request.prefix .. 'once:' .. ARGV[id], '', 'PX', keepMs, 'NX')) then
    refunded[cell] = request.meters[meter].algorithm.refund(raw, amount, chargedAt, cell) or refunded[cell]
  end
end
for _, meter in ipairs(request.meters) do
  put(request, meter, refunded, function(cell)
    return refunded[cell]
  end)
end
requests.close(request)
