-- Gives back what was spent, unless its window has ended.
-- KEYS and ARGV[1]: see counters/request.lua, with one cell. The numbers are the amount and the time of the charge.
-- ARGV[2], ARGV[3]: optionally an id under which to refund only once, and for how many milliseconds to keep it.
local requests = require('counters/request')
local cells = require('counters/cells')
local put = require('counters/put')

local request, numbers = requests.open()
if ARGV[2] and not redis.call('SET', request.prefix .. 'once:' .. ARGV[2], '', 'PX', ARGV[3], 'NX') then
  return
end
local meter = request.meters[1]
cells.read(request, meter)
local refunded = request.raws[1] and meter.algorithm.refund(request.raws[1], numbers[1], numbers[2], 1)
put(request, meter, { refunded }, function()
  return refunded
end)
requests.close(request)
