-- Puts saved counters of one rule back and moves its cursor (see marker.lua) in one step, so each is added once.
-- ARGV: a request (see counters/request.lua); the rule's id; the cursor before; the cursor after; each cell's saved
-- bytes, after their length. Reply: 1, or 0 with nothing changed when the cursor is elsewhere.
local marker = require('saved/marker')
local requests = require('counters/request')
local cells = require('counters/cells')
local put = require('counters/put')

local id, before = ARGV[2], ARGV[3]
local cursor = redis.call('HGET', marker.key, 'at:' .. id) or marker.ADD
if cursor ~= before or redis.call('HEXISTS', marker.key, 'serial') == 0 then
  return 0
end

local request = requests.open()
local raws, adding = request.raws, before:sub(1, 1) == marker.ADD
local saved = { struct.unpack('<' .. string.rep('I4c0', #request.hashes - 1), ARGV[5]) }
local anyResets = redis.call('EXISTS', marker.resets) == 1

for _, meter in ipairs(request.meters) do
  local algorithm = meter.algorithm
  local weigh = algorithm.weigh or algorithm.used
  local added, replaced = {}, {}
  cells.read(request, meter)
  for cell = meter.first, meter.last do
    local raw = raws[cell]
    local unchanged = raw and #raw % 2 == 1
    if not (anyResets and redis.call('ZSCORE', marker.resets, id .. '\n' .. request.fields[cell])) then
      if not raw then
        replaced[cell] = weigh(saved[cell]) > 0
      elseif adding then
        added[cell] = not unchanged and weigh(saved[cell]) > 0
      else
        -- Both hold what was spent before Redis went back, so they cannot be added.
        replaced[cell] = unchanged or saved[cell] == '' or weigh(saved[cell]) > algorithm.used(raw, cell)
      end
    end
  end
  put(request, meter, added, function(cell)
    return algorithm.merge(raws[cell], saved[cell], cell)
  end)
  -- These equal what SQL holds, so they are marked as saved and stay out of the journal.
  put(request, meter, replaced, function(cell)
    if raws[cell] and algorithm.forget then
      algorithm.forget(raws[cell], cell)
    end
    return algorithm.merge(false, saved[cell], cell) .. cells.SAVED
  end)
end
requests.close(request)
redis.call('HSET', marker.key, 'at:' .. id, ARGV[4])
return 1
