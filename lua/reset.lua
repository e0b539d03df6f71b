-- Empties one counter. The empty cell stays for the journal to report.
-- KEYS and ARGV[1]: see counters/request.lua, with one cell.
local requests = require('counters/request')
local cells = require('counters/cells')

local request = requests.open()
local meter = request.meters[1]
cells.read(request, meter)
if meter.algorithm.forget then
  meter.algorithm.forget(request.raws[1], 1)
end
cells.write(request, meter, { true }, function()
  return ''
end)
if meter.journaled then
  -- A restore that is still to come must leave the counter alone, whatever is spent from it meanwhile.
  redis.call('SADD', meter.prefix .. 'reset', request.fields[1])
  require('clock').expire(meter.prefix .. 'reset', meter.algorithm.keepUntil - request.real)
end
requests.close(request)
