-- What a partition knows about one rule: one field of its `ledgers` hash, which outlives its counters by an hour.
-- It holds a format byte, its time of birth, its clock, running totals of usage, and its tables, newest first.
--
-- A table is a set of 2^bits hashes that all expire soon after the table's `keep`. Writes go to the newest table, and
-- a new one opens when that would expire too early or is full. So nothing is ever swept, no hash grows large enough
-- to stall Redis when it is freed, and a rule with few keys has one hash, which a batch reads in one command.
local clock = require('clock')

local FORMAT = 1
local HEAD, HEAD_BYTES = '<Bddddddddddd', 89
local TABLE, TABLE_BYTES = '<c11Bdd', 28
local MOST_FIELDS, MOST_BITS = 32768, 12
local LINGER_MS = 3600000
-- The latest time that a bucket's six bytes can hold.
local LAST_MS = 8.7e12

local function load(key, id, real)
  local raw = redis.pcall('HGET', key, id)
  if type(raw) == 'table' then
    redis.call('UNLINK', key)
  elseif raw and #raw > HEAD_BYTES and (#raw - HEAD_BYTES) % TABLE_BYTES == 0 then
    local format, born, lastReal, lastNow, a, b, c, d, e, f, g, h = struct.unpack(HEAD, raw)
    -- When Redis's clock steps back this one does not: it runs 1% slow until Redis's has caught up.
    local now = real
    if lastNow > lastReal or real < lastReal then
      now = math.max(real, lastNow + math.max(0, real - lastReal) * 0.99)
    end
    local tables, sum = {}, a + b + c + d + e + f + g + h + lastNow - lastReal
    local intact = format == FORMAT and sum >= 0 and sum < 1e30 and now < LAST_MS
    for position = HEAD_BYTES + 1, #raw, TABLE_BYTES do
      local name, bits, count, keep = struct.unpack(TABLE, raw, position)
      intact = intact and bits <= MOST_BITS and count >= 0 and keep < LAST_MS
      if position == HEAD_BYTES + 1 or keep > now then
        tables[#tables + 1] = { name = name, bits = bits, count = count, keep = keep }
      end
    end
    if intact then
      return { id = id, born = born, real = real, now = now, usage = { a, b, c, d, e, f, g, h }, tables = tables }
    end
  end
  return { id = id, born = real, real = real, now = real, usage = { 0, 0, 0, 0, 0, 0, 0, 0 }, tables = {} }
end

-- Makes sure that what is written now is kept until `needed`. A new table takes writes for `slack` milliseconds.
local function prepare(ledger, needed, slack)
  local tables = ledger.tables
  local newest = tables[1]
  local bits, serial, keep = 0, math.floor(ledger.now), needed + slack
  if newest then
    local full = newest.count > MOST_FIELDS * 2 ^ newest.bits and newest.bits < MOST_BITS
    if newest.keep >= needed and not full then
      return
    end
    while newest.count > MOST_FIELDS / 2 * 2 ^ bits and bits < MOST_BITS do
      bits = bits + 1
    end
    serial, keep = math.max(serial, (tonumber(newest.name, 16) or 0) + 1), math.max(keep, newest.keep)
    tables[1] = newest.keep > ledger.now and newest or nil
  end
  table.insert(tables, 1, { name = string.format('%011x', serial), bits = bits, count = 0, keep = keep })
  ledger.opened = true
end

local function save(key, ledger)
  local raw = struct.pack(HEAD, FORMAT, ledger.born, ledger.real, ledger.now, unpack(ledger.usage))
  for i = 1, #ledger.tables do
    local each = ledger.tables[i]
    raw = raw .. struct.pack(TABLE, each.name, each.bits, each.count, each.keep)
  end
  redis.call('HSET', key, ledger.id, raw)
  if ledger.opened then
    local life = ledger.tables[1].keep - ledger.real + LINGER_MS
    if redis.call('PTTL', key) < life then
      clock.expire(key, life)
    end
  end
end

return { load = load, prepare = prepare, save = save, LINGER_MS = LINGER_MS }
