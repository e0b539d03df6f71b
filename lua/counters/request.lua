-- Opens the rules that a request names. store/counters/protocol.ts gives the layout of the request, which is ARGV[1].
--
-- KEYS: the partition's `ledgers` and `limits` hashes, and on a cluster a key that never exists. The keys of tables
-- depend on time and size, so they are derived from the first. While a cluster moves the slot, the absent key makes
-- Redis answer TRYAGAIN rather than run the script on half of them.
--
-- Returns Redis's time and the Request's fields; then, unless it is past its deadline, the rules, and the position of
-- its operations. With `brief`, algorithms have only what a check that passes needs (see algorithms/index.lua).
local parseLedger = require('counters/ledger')
local algorithmOf = require('algorithms/index')

return function(brief)
  local real = inline('clock/now')()
  local bytes = ARGV[1]
  local request = { struct.unpack(Request.FORMAT, bytes) }
  assert(request[Request.version] == Protocol.VERSION, 'the request and the script differ in version')
  if real > request[Request.deadlineMs] then
    return real, request
  end

  local prefix, position = KEYS[1]:sub(1, -1 - #Key.ledgers), request[Request.NEXT]
  local rules, ids, names = {}, {}, {}
  for i = 1, request[Request.rules] do
    local header = { struct.unpack(RuleHeader.FORMAT, bytes, position) }
    local count = header[RuleHeader.counters]
    local extras = RuleExtras.unpack(bytes, header[RuleHeader.NEXT])
    -- Each list ends with the position after it, as `struct.unpack` returns it.
    local keys = { struct.unpack(string.rep('Bc0', count), bytes, extras.NEXT) }
    local amounts = { struct.unpack('<' .. string.rep('d', count), bytes, keys[count + 1]) }
    position = amounts[count + 1] + (2 + 8 * header[RuleHeader.ownLimits]) * count
    ids[i], names[i] = header[RuleHeader.id], header[RuleHeader.name]
    rules[i] = {
      header = header,
      otherIds = extras.otherIds,
      usage = extras.usage,
      prefix = prefix .. ids[i] .. ':',
      keys = keys,
      amounts = amounts,
      limit = header[RuleHeader.limit],
      limitRecord = false,
      steadyMs = math.huge,
      capacity = 0,
      fraction = 1,
      ledger = false,
      algorithm = false,
      raws = false,
      runs = false,
      used = false,
      demandBefore = 0,
    }
  end
  if not rules[1] then
    return real, request, rules, position
  end

  for i = 1, #rules do
    local settingsId = rules[i].header[RuleHeader.settingsId]
    if settingsId ~= '' then
      ids[#ids + 1] = settingsId
    end
  end
  local ledgers, limits = redis.pcall('HMGET', KEYS[1], unpack(ids)), redis.pcall('HMGET', KEYS[2], unpack(names))
  if ledgers.err then
    redis.call('UNLINK', KEYS[1])
  end
  local lastSettings = #rules
  for i = 1, #rules do
    local rule = rules[i]
    local header, ledger = rule.header, parseLedger(ledgers[i], names[i], real)
    local packed = header[RuleHeader.live] == 1 and limits[i]
    local record, limit, pinEndsMs, unpinned, sinceMs = inline('limits/record')(packed, names[i], real)
    if record then
      rule.limitRecord, rule.limit, rule.steadyMs = record, limit, real - sinceMs
    end
    rule.capacity, rule.fraction = inline('counters/shard-capacity')(header, rule.limit, header[RuleHeader.burstFloor])
    rule.ledger = ledger
    local settingsLedger = false
    if header[RuleHeader.settingsId] ~= '' then
      lastSettings = lastSettings + 1
      settingsLedger = ledgers[lastSettings]
    end
    if settingsLedger or header[RuleHeader.ownLimits] == 1 then
      local addKeyLimits = inline('counters/key-limits')
      addKeyLimits(rule, settingsLedger, record and pinEndsMs > 0, unpinned)
    end
    local algorithm = algorithmOf(rule, brief)
    rule.algorithm = algorithm
    local full = inline('counters/is-full')(ledger[Ledger.tableCount], ledger[Ledger.tableBits])
    if full and not algorithm.permanent or ledger[Ledger.tableKeepMs] < algorithm.keepUntilMs then
      local openTable = inline('counters/open-table')
      openTable(ledger, algorithm.keepUntilMs + algorithm.slackMs)
      rule.opened = true
    end
  end
  return real, request, rules, position
end
