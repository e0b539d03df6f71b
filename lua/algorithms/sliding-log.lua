-- Exact: a sorted set holds (time, serial, amount) for each batch that spent, and expires a window after the last.
-- The cell holds the set's total, its oldest and newest times, and its birth, which names the set, so that a decision
-- reads the set only when an entry has left the window. See fixed-window.lua for the contract.
local clock = require('clock')

local HEAD, ENTRY, ENTRY_BYTES = '<dI6I6I6I4', '>I6I4I6', 16
-- No call reads more of one set than this. Past it, entries count for too long rather than stall Redis.
local MOST_READ = 1000

return function(meter, request)
  local window, now = meter.window, math.floor(meter.ledger.now)
  local edge, nowText = now - window, string.format('%d', now)
  meter.logs = meter.logs or {}
  local logs = meter.logs

  local function keyOf(log)
    return meter.prefix .. 'log:' .. request.fields[log.cell] .. string.format(':%x', log.born)
  end

  local function range(log, command, ...)
    local entries = redis.pcall(command, keyOf(log), ...)
    for _, entry in ipairs(entries) do
      if #entry ~= ENTRY_BYTES then
        return {}
      end
    end
    return entries.err and {} or entries
  end

  local function liveEntries(log, count)
    return range(log, 'ZRANGE', log.stale, log.stale + math.min(count, MOST_READ) - 1)
  end

  local function used(raw, cell)
    local total, oldest, newest, born, serial = 0, now, now, now, 0
    if raw and #raw >= 30 then
      total, oldest, newest, born, serial = struct.unpack(HEAD, raw)
    end
    local log = { cell = cell, total = total, oldest = oldest, newest = newest, born = born, serial = serial }
    log.stale = 0
    local alive = total > 0 and newest > edge and newest <= now + window
    if alive and oldest <= edge then
      for _, entry in ipairs(range(log, 'ZRANGEBYSCORE', '-inf', edge, 'LIMIT', 0, MOST_READ)) do
        log.total, log.stale = log.total - select(3, struct.unpack(ENTRY, entry)), log.stale + 1
      end
      local first = liveEntries(log, 1)[1]
      -- A set that lacks the cell's oldest entry was evicted or damaged, and the log starts again.
      alive = first and log.total > 0 and log.stale > 0
      log.oldest = first and struct.unpack(ENTRY, first)
    end
    if not alive then
      log.total, log.oldest, log.newest, log.born, log.stale = 0, now, 0, now, 0
    end
    logs[cell] = log
    return log.total
  end

  local function add(log, key, at, score, amount)
    log.serial = (log.serial + 1) % 4294967296
    local entry = struct.pack(ENTRY, at, log.serial, amount)
    if type(redis.pcall('ZADD', key, score, entry)) == 'table' then
      -- SET replaces a key of the wrong type, but fails like ZADD when Redis takes no writes.
      redis.call('SET', key, '')
      redis.call('UNLINK', key)
      redis.call('ZADD', key, score, entry)
    end
    log.total, log.oldest, log.newest = log.total + amount, math.min(log.oldest, at), math.max(log.newest, at)
  end

  local function finish(log, key)
    if log.stale > 0 then
      redis.call('ZREMRANGEBYRANK', key, 0, log.stale - 1)
    end
    clock.expire(key, log.newest + window + 1 - meter.ledger.real)
    return struct.pack(HEAD, log.total, log.oldest, log.newest, log.born, log.serial)
  end

  local function spend(_, _, added, cell)
    local log = logs[cell]
    local key = keyOf(log)
    add(log, key, now, nowText, added)
    return finish(log, key)
  end

  local algorithm = { keepUntil = now + window, slack = window, used = used, spend = spend }
  if request.brief then
    return algorithm
  end

  function algorithm.wait(_, need, _, cell)
    local log = logs[cell]
    if need > log.total then
      return window
    elseif need <= 1 then
      return math.max(1, log.oldest - edge)
    end
    for _, entry in ipairs(need < log.total and liveEntries(log, need) or {}) do
      local at, _, amount = struct.unpack(ENTRY, entry)
      need = need - amount
      if need <= 0 then
        return math.max(1, at - edge)
      end
    end
    return log.newest - edge
  end

  function algorithm.refund(raw, amount, at, cell)
    local log = used(raw, cell) > 0 and logs[cell]
    at = math.floor(at)
    if not log or at <= edge then
      return nil
    end
    local key, entries = keyOf(log), range(log, 'ZRANGEBYSCORE', at, at, 'LIMIT', 0, MOST_READ)
    local spent = 0
    for _, entry in ipairs(entries) do
      spent = spent + select(3, struct.unpack(ENTRY, entry))
      redis.call('ZREM', key, entry)
    end
    log.total = log.total - spent
    if spent > amount then
      add(log, key, at, at, spent - amount)
    end
    local first, last = liveEntries(log, 1)[1], range(log, 'ZRANGE', -1, -1)[1]
    if first then
      log.oldest, log.newest = struct.unpack(ENTRY, first), (struct.unpack(ENTRY, last))
    end
    return finish(log, key)
  end

  -- A saved log is its entries, end to end.
  function algorithm.export(raw, cell)
    local left = used(raw, cell)
    local entries = left > 0 and liveEntries(logs[cell], MOST_READ) or {}
    for _, entry in ipairs(entries) do
      left = left - select(3, struct.unpack(ENTRY, entry))
    end
    entries[#entries + 1] = left > 0 and struct.pack(ENTRY, logs[cell].newest, 0, left) or nil
    return table.concat(entries)
  end

  function algorithm.weigh(saved)
    local total = 0
    for position = 1, #saved - ENTRY_BYTES + 1, ENTRY_BYTES do
      local at, _, amount = struct.unpack(ENTRY, saved, position)
      total = at > edge and total + amount or total
    end
    return total
  end

  function algorithm.merge(raw, saved, cell)
    used(raw, cell)
    local log = logs[cell]
    local key = keyOf(log)
    for position = 1, #saved - ENTRY_BYTES + 1, ENTRY_BYTES do
      local at, _, amount = struct.unpack(ENTRY, saved, position)
      if at > edge then
        add(log, key, at, at, amount)
      end
    end
    return finish(log, key)
  end

  function algorithm.forget(raw, cell)
    used(raw, cell)
    redis.call('UNLINK', keyOf(logs[cell]))
  end

  return algorithm
end
