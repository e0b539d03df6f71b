-- Decides any batch (see decide.lua).
--
-- The request sums up what the batch wants from each counter. Where all of that fits, the order of the checks cannot
-- matter, so it is spent at once. Only the operations on the other counters are read and judged one by one.
local open = require('counters/request')
local read = require('counters/read')
local write = require('counters/write')
local close = require('counters/close')

local real, request, rules, position = open(true)
local receiptField = request[Request.receiptField]
if not rules then
  return math.floor(real)
elseif not rules[1] then
  -- An empty batch is a probe. It must fail where a write would, and it fetches the latest receipts.
  redis.call('SET', KEYS[1]:sub(1, -1 - #Key.ledgers) .. Key.probe, '', 'PX', 1)
  local receipt = redis.pcall('HGET', KEYS[1], receiptField)
  return Reply.pack{ nowMs = real } .. (type(receipt) == 'string' and receipt or '')
end

for i = 1, #rules do
  read(rules[i])
end
if request[Request.adjustments] > 0 then
  local adjust = inline('counters/adjust')
  position = adjust(rules, request[Request.adjustments], position)
end

local anyContended = false
for i = 1, #rules do
  local rule = rules[i]
  local header, ledger, raws, amounts = rule.header, rule.ledger, rule.raws, rule.amounts
  if rule.otherIds ~= '' then
    rule.carriesOver = inline('counters/carry-over')(rule)
  end
  local usedOf, keyLimits, depth = rule.algorithm.used, rule.keyLimits, header[RuleHeader.minDepth]
  local used, room = { unpack(amounts) }, rule.capacity * depth
  for counter = 1, header[RuleHeader.counters] do
    local held, own = usedOf(raws[counter], counter), keyLimits and keyLimits[counter]
    used[counter] = held
    local ownRoom = own and (own[KeyLimit.bannedForMs] > 0 and 0 or own[KeyLimit.capacity] * depth)
    if held + amounts[counter] >= (ownRoom or room) then
      rule.contended = rule.contended or {}
      rule.contended[counter], amounts[counter], anyContended = true, 0, true
    end
  end
  rule.used, rule.demandBefore = used, ledger[Ledger.servedCost] + ledger[Ledger.deniedCost]
  ledger[Ledger.allowed] = ledger[Ledger.allowed] + header[RuleHeader.allowed]
  ledger[Ledger.servedCost] = ledger[Ledger.servedCost] + header[RuleHeader.servedCost]
  if rule.usage ~= '' then
    local usage = { struct.unpack(Usage.FORMAT, rule.usage) }
    for field = 0, Usage.shedCost - Usage.allowed do
      ledger[Ledger.allowed + field] = ledger[Ledger.allowed + field] + usage[Usage.allowed + field]
    end
  end
end

local verdicts = ''
if anyContended then
  local judge = inline('counters/judge')
  verdicts = judge(rules, request[Request.operations], position)
end

local reply = Reply.pack{ nowMs = real }
for i = 1, #rules do
  local rule = rules[i]
  local header, ledger, raws, amounts, used = rule.header, rule.ledger, rule.raws, rule.amounts, rule.used
  local count, spend, values = header[RuleHeader.counters], rule.algorithm.spend, { unpack(used) }
  for counter = 1, count do
    -- Weighted amounts that were added and taken back may leave a trace.
    local amount = amounts[counter]
    values[counter] = amount > Protocol.EPSILON and spend(raws[counter], used[counter] + amount, amount, counter)
  end
  write(rule, values)
  reply = reply
    .. RuleReply.pack{
      limit = rule.limit,
      capacity = rule.capacity,
      fraction = rule.fraction,
      nowMs = ledger[Ledger.nowMs],
      demandBefore = rule.demandBefore,
      demandAfter = ledger[Ledger.servedCost] + ledger[Ledger.deniedCost],
      ownLimits = rule.keyLimits and 1 or 0,
      carryOver = rule.carriesOver and 1 or 0,
    }
    .. struct.pack('<' .. string.rep('d', count), unpack(used))
  if rule.keyLimits then
    local none =
      KeyLimit.pack{ limit = Protocol.NO_OWN_LIMIT, capacity = 0, fraction = 0, overrideForMs = 0, bannedForMs = 0 }
    for counter = 1, count do
      local own = rule.keyLimits[counter]
      values[counter] = own and struct.pack(KeyLimit.FORMAT, unpack(own)) or none
    end
    reply = reply .. table.concat(values, '', 1, count)
  end
end
if request[Request.receipt] == '' then
  close(rules)
else
  local receipts = inline('counters/receipts')(receiptField, request[Request.receipt], request[Request.keepReceipts])
  close(rules, receiptField, receipts)
end
return reply .. verdicts
