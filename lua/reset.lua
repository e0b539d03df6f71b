-- Empties one counter. The empty cell stays for the journal to report.
-- KEYS and ARGV[1]: see counters/request.lua, with one cell.
local requests = require('counters/request')
local cells = require('counters/cells')
local put = require('counters/put')

local request = requests.open()
local meter = request.meters[1]
cells.read(request, meter)
if meter.algorithm.forget then
  meter.algorithm.forget(request.raws[1], 1)
end
put(request, meter, { true }, function()
  return ''
end)
if meter.journaled then
  -- A restore that is still to come must leave the counter alone, whatever is spent from it meanwhile.
  local resets, lifeMs = require('saved/marker').resets, meter.algorithm.keepUntil - request.real
  local at = string.format('%.0f', math.floor(request.real))
  redis.call('ZADD', resets, at, meter.ledger.id .. '\n' .. request.fields[1])
  require('clock').expire(resets, math.max(lifeMs, redis.call('PTTL', resets)))
end
requests.close(request)
