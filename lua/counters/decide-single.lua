-- Decides a batch that wants one counter of each of its rules, which is what a service at ordinary load sends. Lists
-- and closures would take as long as the rest together, so it keeps a rule in variables while it recurses to the next.
--
-- Returns `reply` with the part of each of the `count` rules at `position`. `...` is fields and values to write to the
-- ledgers hash. It returns nil, and has written nothing, when the batch needs decide-batch.lua: a counter lacks room, a
-- record is missing or damaged, a table must open, the clock has stepped back, a key has run-time settings, or the
-- algorithm is not one of the three below.
local function decide(prefix, real, reply, count, position, ...)
  local header = RuleHeader.unpack(ARGV[1], position)
  local key, amount, hash
  key, amount, hash, position = struct.unpack('<Bc0dH', ARGV[1], header.NEXT + RuleExtras.BYTES)

  local packed = redis.pcall('HGET', KEYS[1], header.id)
  if not packed or #packed < Ledger.BYTES or (#packed - Ledger.BYTES) % Table.BYTES ~= 0 then
    return nil
  end
  local ledger = Ledger.unpack(packed)
  local demand = ledger.servedCost + ledger.deniedCost
  local decisions = ledger.allowed + ledger.refused + ledger.shed + ledger.wouldRefuse + ledger.degraded
  local sum = demand + ledger.shedCost + decisions + ledger.tableCount
  local sound = inline('counters/is-sound')(sum, real, ledger.tableKeepMs, ledger.tableBits)
  if not (sound and ledger.version == Version.ledger and ledger.nowMs == ledger.realMs and ledger.realMs <= real) then
    return nil
  end

  local packedSettings = header.settingsId ~= '' and redis.call('HGET', KEYS[1], header.settingsId)
  if packedSettings then
    if #packedSettings ~= Ledger.BYTES then
      return nil
    end
    local settings = Ledger.unpack(packedSettings)
    local home = inline('counters/hash-key')(prefix .. header.settingsId .. ':', settings.tableName, 0)
    if settings.version ~= Version.ledger or settings.tableBits > 0 or redis.pcall('HGET', home, key) then
      return nil
    end
  end

  local record, limit, pinEndsMs, steadyMs = nil, header.limit, 0, math.huge
  if header.live == 1 then
    local packedLimit = redis.pcall('HGET', KEYS[2], header.name)
    local found, live, pinnedUntilMs, _, sinceMs = inline('limits/record')(packedLimit, header.name, real)
    if found then
      record, limit, pinEndsMs, steadyMs = found, live, pinnedUntilMs, real - sinceMs
    end
  end
  local capacity = inline('counters/capacity')(limit, header.burstFloor, header.burstRatio)
  local keyLimit, keyCapacity, keyReply = limit, capacity, ''
  if header.ownLimits == 1 then
    keyLimit, position = struct.unpack('<d', ARGV[1], position)
    if pinEndsMs > 0 or keyLimit == math.huge then
      return nil
    end
    local burst = inline('counters/own-burst')(keyLimit, header.burstFloor, header.configuredLimit)
    keyLimit, steadyMs = math.ceil(keyLimit), math.huge
    keyCapacity = inline('counters/capacity')(keyLimit, burst, header.burstRatio)
    keyReply =
      KeyLimit.pack{ limit = keyLimit, capacity = keyCapacity, fraction = 1, overrideForMs = 0, bannedForMs = 0 }
  end

  local rulePrefix = prefix .. header.id .. ':'
  local number = inline('counters/hash-number')(hash, ledger.tableBits)
  local newest = inline('counters/hash-key')(rulePrefix, ledger.tableName, number)
  local home, raw = newest, redis.pcall('HGET', newest, key)
  local created = not raw
  if created then
    local full = inline('counters/is-full')(ledger.tableCount, ledger.tableBits)
    if full then
      return nil
    end
    for at = Ledger.BYTES + 1, #packed, Table.BYTES do
      local older = Table.unpack(packed, at)
      if not raw and older.keepMs > real and older.bits <= Protocol.MAX_TABLE_BITS then
        number = inline('counters/hash-number')(hash, older.bits)
        home = inline('counters/hash-key')(rulePrefix, older.name, number)
        raw = redis.pcall('HGET', home, key)
      end
    end
  end
  if raw and raw.err then
    return nil
  end

  local window, used, value, keepMs = header.windowMs
  if header.algorithm == Algorithm.SLIDING_WINDOW then
    local now, sliceMs = real - real % 1, math.ceil(window / Protocol.SLICES)
    used = inline('algorithms/sliding-window/used')(raw, now - window, now + window)
    value = inline('algorithms/sliding-window/spend')(raw, amount, now, now - window, now + window, now - now % sliceMs)
    keepMs = now + window
  elseif header.algorithm == Algorithm.TOKEN_BUCKET then
    local ticks = inline('algorithms/token-bucket/ticks')(real)
    used = inline('algorithms/token-bucket/used')(raw, ticks, window, keyLimit, 1, steadyMs, record, real)
    local refillMs = inline('algorithms/token-bucket/refill-ms')(window, limit, capacity)
    value, keepMs = TokenBucket.pack{ spent = used + amount, atTicks = ticks }, real + refillMs
  elseif header.algorithm == Algorithm.FIXED_WINDOW then
    local _, ends, earliestEnd, latestEnd = inline('algorithms/fixed-window/bounds')(real, window, header.calendar)
    used = inline('algorithms/fixed-window/used')(raw, earliestEnd, latestEnd)
    value, keepMs = FixedWindow.pack{ spent = used + amount, endsMs = ends }, ends
  else
    return nil
  end
  if used + amount >= keyCapacity * header.minDepth or ledger.tableKeepMs < keepMs then
    return nil
  end

  ledger.realMs, ledger.nowMs, ledger.tableCount = real, real, ledger.tableCount + (created and 1 or 0)
  ledger.allowed, ledger.servedCost = ledger.allowed + header.allowed, ledger.servedCost + header.servedCost
  packed = Ledger.pack(ledger, packed:sub(Ledger.BYTES + 1))
  reply = reply
    .. RuleReply.pack{
      limit = limit,
      capacity = capacity,
      fraction = 1,
      nowMs = real,
      demandBefore = demand,
      demandAfter = ledger.servedCost + ledger.deniedCost,
      ownLimits = header.ownLimits,
      carryOver = 0,
    }
    .. struct.pack('<d', used)
    .. keyReply
  if count == 1 then
    redis.call('HSET', KEYS[1], header.id, packed, ...)
  else
    reply = decide(prefix, real, reply, count - 1, position, header.id, packed, ...)
    if not reply then
      return nil
    end
  end

  redis.call('HSET', newest, key, value)
  if created and raw then
    redis.call('HDEL', home, key)
  end
  if created then
    inline('counters/expire-hash')(newest, ledger.tableKeepMs - real)
  end
  if header.saved == 1 and (created or #raw % 2 == 1) then
    local entry = struct.pack(JournalEntry.FORMAT, hash, #key, key)
    inline('counters/add-to-journal')(rulePrefix, ledger.tableName, entry, ledger.tableKeepMs - real)
  end
  return reply
end

return decide
