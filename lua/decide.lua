-- Decides a batch of checks in order, each against all of its rules, and counts them.
-- KEYS and ARGV[1]: see counters/request.lua. ARGV[2...]: ids of checks that must be charged only once.
--
-- Most checks are openers: they need one cell, and nothing before them in the batch touches it. Their order does not
-- matter, so they are decided in the pass that reads the cells. The numbers are what its opener wants from each cell
-- (or 0), the cost of each meter's openers, and a plan for all other checks (see counters/plan.lua).
--
-- Reply, as doubles: just the time, when the deadline has passed. Else what each cell had used before the batch; the
-- time; for each meter its limit, capacity, fraction and clock, and its rule's demand before and after; and what
-- counters/plan.lua adds, unless every check was an opener that fitted.
local requests = require('counters/request')
local cells = require('counters/cells')

local ALLOWED, SERVED_COST, DENIED_COST = 1, 6, 7

local request, numbers = requests.open(true)
if not request then
  return struct.pack('<d', numbers)
end
local meters, raws, cellCount = request.meters, request.raws, #request.hashes - 1
if not meters[1] then
  -- An empty batch is a probe, which must fail where a write would.
  redis.call('SET', request.prefix .. 'probe', '', 'PX', 1)
end

local length = cellCount + 1 + 6 * #meters
local reply, unfit = { unpack(raws, 1, length) }, nil
reply[cellCount + 1] = request.real
for i = 1, #meters do
  local meter, cost, taken = meters[i], numbers[cellCount + i], 0
  local usedOf, capacity, usage = meter.algorithm.used, meter.capacity, meter.ledger.usage
  cells.read(request, meter)
  for cell = meter.first, meter.last do
    local used, wanted = usedOf(raws[cell], cell), numbers[cell]
    reply[cell] = used
    if used + wanted <= capacity then
      taken = taken + wanted
    elseif wanted > 0 then
      unfit, numbers[cell] = unfit or {}, 0
      local at = #unfit
      unfit[at + 1], unfit[at + 2], unfit[at + 3], unfit[at + 4] = i, cell, cost, wanted / cost
    end
  end
  local at = cellCount + 6 * i - 5
  reply[at + 1], reply[at + 2], reply[at + 3] = meter.limit, capacity, meter.fraction
  reply[at + 4], reply[at + 5], reply[at + 6] = meter.ledger.now, usage[SERVED_COST] + usage[DENIED_COST], 0
  usage[ALLOWED], usage[SERVED_COST] = usage[ALLOWED] + taken / cost, usage[SERVED_COST] + taken
end

local planAt = cellCount + #meters + 1
if unfit or numbers[planAt] ~= 0 then
  local followPlan = require('counters/plan')
  length = followPlan(request, numbers, planAt, unfit or {}, reply, length)
end

for i = 1, #meters do
  local meter = meters[i]
  cells.write(request, meter, numbers, reply, meter.algorithm.spend)
  reply[cellCount + 6 * i + 1] = meter.ledger.usage[SERVED_COST] + meter.ledger.usage[DENIED_COST]
end
requests.close(request)
return struct.pack(string.rep('<d', length), unpack(reply, 1, length))
