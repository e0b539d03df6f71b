-- Decides a batch of checks in order, each against all of its rules, and counts them.
-- KEYS and ARGV[1]: see counters/request.lua. ARGV[2...]: ids of checks that must be charged only once.
-- The numbers are a plan of entries, ended by 0:
--   meter, cell, cost, count                          a group with one plain step
--   GROUP, steps, cost, count, flags, id, ms, step... any group (see counters/judge.lua); `id` indexes ARGV, or is 0
--   TALLY, meter, eight totals                        usage that the caller decided by itself
-- Reply, as doubles: the time; then, unless the deadline has passed, for each meter its limit, capacity, fraction and
-- clock and its rule's demand before and after; and for each group either what its one step had used before all of it
-- passed, or JUDGED or REPEATED followed by what the judge found.
local requests = require('counters/request')
local cells = require('counters/cells')
local judge = require('counters/judge')

local GROUP, TALLY = -1, -2
local JUDGED, REPEATED = -1, -2
local COUNT_ALL = 3

local request, plan = requests.open()
if not request then
  return struct.pack('<d', plan)
end
local meters, raws = request.meters, request.raws
if not meters[1] then
  -- An empty batch is a probe, which must fail where a write would.
  redis.call('SET', request.prefix .. 'probe', '', 'PX', 1)
end

local used, added = { unpack(raws) }, {}
local reply, length = { request.real }, 1 + 6 * #meters
for i, meter in ipairs(meters) do
  cells.read(request, meter)
  local usedOf, usage = meter.algorithm.used, meter.ledger.usage
  for cell = meter.first, meter.last do
    used[cell] = usedOf(raws[cell], cell)
  end
  local at = 6 * i - 5
  reply[at + 1], reply[at + 2], reply[at + 3] = meter.limit, meter.capacity, meter.fraction
  reply[at + 4], reply[at + 5], reply[at + 6] = meter.ledger.now, usage[6] + usage[7], 0
end

local function judged(...)
  reply[length + 1] = JUDGED
  judge(request, used, added, reply, ...)
  length = #reply
end

-- An earlier answer for other rules than today's still says whether the check passed.
local function judgedOnce(key, keepMs, from, steps, cost, flags)
  local earlier, count = redis.pcall('GET', key), 3 + 3 * steps
  if type(earlier) == 'string' and #earlier >= 48 and #earlier % 24 == 0 then
    reply[length + 1] = REPEATED
    for i = 1, count do
      reply[length + 1 + i] = i * 8 <= #earlier and struct.unpack('<d', earlier, i * 8 - 7) or 0
    end
    reply[length + 3] = math.min(reply[length + 3], steps - 1)
    length = #reply
  else
    judged(plan, from, steps, cost, 1, flags)
    local answer = struct.pack('<' .. string.rep('d', count), unpack(reply, length - count + 1, length))
    redis.call('SET', key, answer, 'PX', keepMs)
  end
end

local at = 1
while plan[at] ~= 0 do
  local kind = plan[at]
  if kind > 0 then
    local meter, cell, cost, count = meters[kind], plan[at + 1], plan[at + 2], plan[at + 3]
    local before, amount = used[cell], cost * count
    if before + amount <= meter.capacity then
      local usage = meter.ledger.usage
      used[cell], added[cell] = before + amount, (added[cell] or 0) + amount
      usage[1], usage[6] = usage[1] + count, usage[6] + amount
      length = length + 1
      reply[length] = before
    else
      judged({ kind, cell, 1, 0, 0 }, 1, 1, cost, count, COUNT_ALL)
    end
    at = at + 4
  elseif kind == GROUP then
    local steps, cost, count, flags, id, keepMs = unpack(plan, at + 1, at + 6)
    if id == 0 then
      judged(plan, at + 7, steps, cost, count, flags)
    else
      judgedOnce(request.prefix .. 'once:' .. ARGV[id], keepMs, at + 7, steps, cost, flags)
    end
    at = at + 7 + 5 * steps
  elseif kind == TALLY then
    local usage = meters[plan[at + 1]].ledger.usage
    for i = 1, 8 do
      usage[i] = usage[i] + plan[at + 1 + i]
    end
    at = at + 10
  else
    return redis.error_reply('ERR headgate: malformed plan')
  end
end

for i, meter in ipairs(meters) do
  local spend, usage = meter.algorithm.spend, meter.ledger.usage
  cells.write(request, meter, added, function(cell)
    return spend(raws[cell], used[cell], added[cell], cell)
  end)
  reply[6 * i + 1] = usage[6] + usage[7]
end
requests.close(request)
return struct.pack('<' .. string.rep('d', length), unpack(reply, 1, length))
