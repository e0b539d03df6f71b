-- Empties one counter. The empty cell stays for the journal to report, and so that no restore fills it again.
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
requests.close(request)
