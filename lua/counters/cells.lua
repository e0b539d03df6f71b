-- Reads and writes counters, here called cells, in a ledger's tables.
-- A request lists a meter's cells in order of their 16-bit hash, so that neighbours share a command at any table size.
-- Every algorithm writes an even number of bytes; one more byte marks a cell as saved to SQL. A cell is listed in its
-- table's journal when it first changes after that. The empty string is a cell that was reset.
local clock = require('clock')
local call, pcall, unpack = redis.call, redis.pcall, unpack

-- A table's hashes expire one after another, so that Redis frees only a few of them at a time.
local STAGGER_MS = 50

local function hashKey(meter, within, bucket)
  local low = bucket % 64
  return meter.prefix .. within.name .. string.char(58, 48 + (bucket - low) / 64, 48 + low)
end

local function journalKey(meter, within)
  return meter.prefix .. within.name .. ':journal'
end

-- Calls `visit(key, from, to, bucket)` for each run of `hashes[first..last]` that lies in one hash of the table.
local function eachRun(meter, within, hashes, first, last, visit)
  local width = 65536 / 2 ^ within.bits
  while first <= last do
    local low = hashes[first] - hashes[first] % width
    local high, to = low + width, first
    while to < last and hashes[to + 1] < high and hashes[to + 1] >= low do
      to = to + 1
    end
    visit(hashKey(meter, within, low / width), first, to, low / width)
    first = to + 1
  end
end

local function fetch(key, fields, from, to)
  local values = pcall('HMGET', key, unpack(fields, from, to))
  if values.err then
    call('UNLINK', key)
  end
  return values
end

-- Looks for the `missing` cells in the older tables, and notes in `request.homes` where they are.
local function readOlder(request, meter, missing)
  local tables = meter.ledger.tables
  for age = 2, #tables do
    local hashes, fields, left = {}, {}, {}
    for i, cell in ipairs(missing) do
      hashes[i], fields[i] = request.hashes[cell], request.fields[cell]
    end
    eachRun(meter, tables[age], hashes, 1, #missing, function(key, from, to)
      local values = fetch(key, fields, from, to)
      for i = from, to do
        local cell, value = missing[i], values[i - from + 1]
        if value then
          request.raws[cell], request.homes[cell] = value, key
        else
          left[#left + 1] = cell
        end
      end
    end)
    missing = left
  end
end

-- Fills `request.raws` for the meter's cells, with false for a cell that has no state.
local function read(request, meter)
  local raws, tables, missing, runs = request.raws, meter.ledger.tables, {}, {}
  local older = tables[2]
  eachRun(meter, tables[1], request.hashes, meter.first, meter.last, function(key, from, to, bucket)
    local values = fetch(key, request.fields, from, to)
    for cell = from, to do
      local value = values[cell - from + 1] or false
      raws[cell] = value
      if older and not value then
        missing[#missing + 1] = cell
      end
    end
    runs[#runs + 1] = { key, from, to, bucket }
  end)
  meter.runs = runs
  if missing[1] then
    readOlder(request, meter, missing)
  end
end

local function forgetMoved(request, moved)
  local byHome = {}
  for _, cell in ipairs(moved) do
    local home = request.homes[cell]
    byHome[home] = byHome[home] or {}
    table.insert(byHome[home], request.fields[cell])
  end
  for home, fields in pairs(byHome) do
    call('HDEL', home, unpack(fields))
  end
end

-- Stores `encode(cell)` for each of the meter's cells for which `changed[cell]` is set.
local function write(request, meter, changed, encode)
  local fields, raws, homes, ledger = request.fields, request.raws, request.homes, meter.ledger
  local newest, journaled = ledger.tables[1], meter.journaled
  local life = newest.keep - ledger.real + STAGGER_MS
  local args, journal, moved = {}, nil, nil
  for _, run in ipairs(meter.runs) do
    local count = 0
    for cell = run[2], run[3] do
      if changed[cell] then
        local value = encode(cell)
        args[count + 1], args[count + 2] = fields[cell], value
        count = count + 2
        local raw, home = raws[cell], homes[cell]
        if home then
          moved = moved or {}
          moved[#moved + 1] = cell
        end
        if journaled and (home or not raw or #raw % 2 == 1) and #value % 2 == 0 then
          journal = journal or {}
          journal[#journal + 1] = struct.pack('<HBc0', request.hashes[cell], #fields[cell], fields[cell])
        end
      end
    end
    if count > 0 then
      local created = call('HSET', run[1], unpack(args, 1, count))
      newest.count = newest.count + created
      if created * 2 == count then
        clock.expire(run[1], life + run[4] * STAGGER_MS)
      end
    end
  end
  if moved then
    forgetMoved(request, moved)
  end
  if journal then
    local key = journalKey(meter, newest)
    local length = pcall('RPUSH', key, table.concat(journal))
    if type(length) == 'table' then
      call('UNLINK', key)
      length = call('RPUSH', key, table.concat(journal))
    end
    if length == 1 then
      clock.expire(key, life)
    end
  end
end

return { read = read, write = write, fetch = fetch, hashKey = hashKey, journalKey = journalKey, SAVED = '\1' }
