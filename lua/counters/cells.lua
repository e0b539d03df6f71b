-- Reads and writes counters, here called cells, in a ledger's tables.
-- A request lists a meter's cells in order of their 16-bit hash, so that neighbours share a command at any table size.
-- Every algorithm writes an even number of bytes; one more byte marks a cell as saved to SQL. A cell is listed in its
-- table's journal when it first changes after that. The empty string is a cell that was reset.
local clock = require('clock')

-- A table's hashes expire one after another, so that Redis frees one in each of its ten cycles a second.
local STAGGER_MS = 110

local function hashKey(meter, within, bucket)
  local low = bucket % 64
  return meter.prefix .. within.name .. string.char(58, 48 + (bucket - low) / 64, 48 + low)
end

local function journalKey(meter, within)
  return meter.prefix .. within.name .. ':journal'
end

local function fetch(key, fields, from, to)
  local values = redis.pcall('HMGET', key, unpack(fields, from, to))
  if values.err then
    redis.call('UNLINK', key)
  end
  return values
end

-- Puts the values of `fields[from..last]` in one table into `raws`, with false for none. Returns the runs of cells
-- that share a hash, as its key and the run's last cell.
local function readTable(meter, within, hashes, fields, raws, from, last)
  local width, runs, count = 65536 / 2 ^ within.bits, { false, false }, 0
  while from <= last do
    local low, to = hashes[from] - hashes[from] % width, last
    for cell = from + 1, low + width < 65536 and last or 0 do
      if hashes[cell] - low >= width then
        to = cell - 1
        break
      end
    end
    local key, before = hashKey(meter, within, low / width), from - 1
    local values = fetch(key, fields, from, to)
    for cell = from, to do
      raws[cell] = values[cell - before] or false
    end
    runs[count + 1], runs[count + 2] = key, to
    from, count = to + 1, count + 2
  end
  runs[1] = runs[1] or nil
  return runs
end

-- Fills `request.raws` for the meter's cells.
local function read(request, meter)
  local tables = meter.ledger.tables
  meter.runs = readTable(meter, tables[1], request.hashes, request.fields, request.raws, meter.first, meter.last)
  if tables[2] then
    local readOlder = require('counters/read-older')
    readOlder(request, meter, readTable)
  end
end

-- Stores `encode(raw, used + amount, amount, cell)` in each of the meter's cells whose amount is not 0.
local function write(request, meter, amounts, used, encode)
  local fields, raws, homes, runs = request.fields, request.raws, meter.homes, meter.runs
  local newest, journaled, from = meter.ledger.tables[1], meter.journaled, meter.first
  local args, noted = { false, false }, nil
  for run = 1, runs[1] and #runs or 0, 2 do
    local count = 0
    for cell = from, runs[run + 1] do
      local amount = amounts[cell]
      if amount ~= 0 then
        local raw = raws[cell]
        local value = encode(raw, used[cell] + amount, amount, cell)
        count = count + 2
        args[count - 1], args[count] = fields[cell], value
        if homes and homes[cell] or journaled and not (raw and #raw % 2 == 0) then
          noted = noted or {}
          noted[#noted + 1] = journaled and #value % 2 == 0 and cell or -cell
        end
      end
    end
    if count > 0 then
      local created = redis.call('HSET', runs[run], unpack(args, 1, count))
      newest.count = newest.count + created
      if created * 2 == count then
        local bucket = math.floor(request.hashes[from] * 2 ^ newest.bits / 65536)
        clock.expire(runs[run], newest.keep - meter.ledger.real + (bucket + 1) * STAGGER_MS)
      end
    end
    from = runs[run + 1] + 1
  end
  if noted then
    local afterWrite = require('counters/after-write')
    afterWrite(request, meter, noted, journalKey(meter, newest))
  end
end

return { read = read, write = write, fetch = fetch, hashKey = hashKey, journalKey = journalKey, SAVED = '\1' }
