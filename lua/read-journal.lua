-- Reads the next page of one rule's changed counters and marks them as saved. The page stays pending, and is read
-- again with its latest values, until ack-journal.lua is given its ticket.
-- KEYS and ARGV[1]: see counters/request.lua, with one meter and no cells. ARGV[2]: a ticket that is new.
-- Reply: nil when nothing has changed; else the time, when the cells stop mattering, then pairs of field and state.
local requests = require('counters/request')
local cells = require('counters/cells')

-- A page ends at either of these, which keeps a call to about a millisecond.
local MOST_CELLS, MOST_BYTES = 512, 32768

local request = requests.open()
local meter = request.meters[1]
local pendingKey, tables = meter.prefix .. 'pending', meter.ledger.tables

local function listed(list, most)
  local entries, position = {}, 1
  while position <= #list and #entries < most do
    local hash, field, after = struct.unpack('<HBc0', list, position)
    entries[#entries + 1], position = { hash = hash, field = field, after = after }, after
  end
  return entries
end

local list = redis.pcall('HGET', pendingKey, 'cells')
if type(list) ~= 'string' then
  redis.call('UNLINK', pendingKey)
  local parts, bytes = {}, 0
  for age = #tables, 1, -1 do
    while bytes < MOST_CELLS * 8 do
      local part = redis.pcall('LPOP', cells.journalKey(meter, tables[age]))
      if type(part) ~= 'string' then
        break
      end
      parts[#parts + 1], bytes = part, bytes + #part
    end
  end
  list = table.concat(parts)
end
local intact, entries = pcall(listed, list, MOST_CELLS)
if not intact or not entries[1] then
  redis.call('UNLINK', pendingKey)
  return not intact and { request.real, 0 } or nil
end

for cell, entry in ipairs(entries) do
  request.hashes[cell], request.fields[cell] = entry.hash, entry.field
end
meter.last = #entries
cells.read(request, meter)

local reply, bytes, taken = { math.floor(request.real), math.ceil(meter.algorithm.keepUntil) }, 0, 0
for _, run in ipairs(meter.runs) do
  for cell = run[2], run[3] do
    local raw = request.raws[cell]
    if bytes < MOST_BYTES then
      taken = entries[cell].after - 1
      if raw then
        local state = raw:sub(1, #raw - #raw % 2)
        if #raw % 2 == 0 then
          redis.call('HSET', request.homes[cell] or run[1], entries[cell].field, raw .. '.')
        end
        if meter.algorithm.export then
          state = meter.algorithm.export(state, cell)
        end
        reply[#reply + 1], reply[#reply + 2], bytes = entries[cell].field, state, bytes + #state
      end
    end
  end
end
redis.call('HSET', pendingKey, 'cells', list, 'taken', taken, 'ticket', ARGV[2])
require('clock').expire(pendingKey, tables[1].keep - request.real)
return reply
