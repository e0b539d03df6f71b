-- Adds saved counters to what was spent since they were lost, and moves the restore's cursor, in one step.
-- A counter that was reset since then stays as it is.
-- KEYS and ARGV[1]: see counters/request.lua; KEYS[4]: the partition's cursor, which never expires.
-- ARGV[2], ARGV[3]: the cursor that must be there ('' for none) and the one to leave. ARGV[4...]: each cell's state.
-- Reply: 1, or 0 with nothing done when the cursor is another.
local requests = require('counters/request')
local cells = require('counters/cells')

local cursor = redis.pcall('GET', KEYS[4])
if (type(cursor) == 'string' and cursor or '') ~= ARGV[2] then
  return 0
end
redis.call('SET', KEYS[4], ARGV[3])

local request = requests.open()
for _, meter in ipairs(request.meters) do
  cells.read(request, meter)
  local merged = {}
  for cell = meter.first, meter.last do
    local wasReset = redis.pcall('SISMEMBER', meter.prefix .. 'reset', request.fields[cell]) == 1
    merged[cell] = not wasReset and meter.algorithm.merge(request.raws[cell], ARGV[3 + cell], cell)
  end
  cells.write(request, meter, merged, function(cell)
    -- What is only restored is in SQL already.
    return request.raws[cell] and merged[cell] or merged[cell] .. '.'
  end)
end
requests.close(request)
return 1
