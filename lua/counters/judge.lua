-- Decides a group: `count` identical checks in a row, each of which needs `cost` from every one of its steps.
-- A step is five numbers: meter, cell, the part of the capacity that it may fill, and for `fair` the cells of its
-- tenant and of the round (else 0).
--
-- Priority is depth: a lower class may fill less of the bucket, so under overload what is left goes to those above it.
-- Fairness is a round robin. A tenant within one quantum of the round fills its class's part. One further ahead stops
-- a rung short, so it gets only what the others leave, and each time it does the round moves on for all.
local STEP = 5
local ALLOWED, REFUSED, WOULD_REFUSE, SERVED_COST, DENIED_COST = 1, 2, 4, 6, 7
local COUNT_ALLOWED, COUNT_REFUSED, LEASE = 1, 2, 4
-- Refills are fractions, and a sum of them must not fall just short of a token.
local EPSILON = 1e-6
local floor, max, min = math.floor, math.max, math.min

local function waitFor(request, used, added, plan, step, need)
  local meter, cell = request.meters[plan[step]], plan[step + 1]
  need = min(need, used[cell])
  return need > 0 and max(0, meter.algorithm.wait(request.raws[cell], need, added[cell] or 0, cell)) or 0
end

-- Appends to `reply`: how many checks pass; the step that refuses the rest for longest (from 0, or -1) and its wait;
-- and for each step its room and its use before the group, and, if it refused or the cost is 0, how soon it is clear.
return function(request, used, added, reply, plan, from, steps, cost, count, flags)
  local meters, to = request.meters, from + (steps - 1) * STEP
  local rooms, fits = {}, {}
  local granted, head = count, #reply
  reply[head + 1], reply[head + 2], reply[head + 3] = 0, -1, 0

  for step = from, to, STEP do
    local meter, spent, tenant = meters[plan[step]], used[plan[step + 1]], plan[step + 3]
    local depth = meter.capacity * plan[step + 2]
    if tenant > 0 then
      local rung, lead = meter.capacity / meter.rungs, used[tenant] - used[plan[step + 4]]
      depth = lead > 0 and lead + cost > rung / 2 and depth - rung or depth
    end
    local room = depth - spent
    local fit = cost == 0 and count or floor((room + EPSILON) / cost)
    if fit < 1 then
      fit = spent < EPSILON and cost <= meter.most and 1 or 0
    end
    rooms[step], fits[step] = room, fit
    granted = (fit < granted and not meter.shadow) and fit or granted
    local at = #reply
    reply[at + 1], reply[at + 2], reply[at + 3] = room, spent, 0
  end
  if flags >= LEASE then
    -- A lease leaves most of the room to other processes.
    granted = min(granted, floor(fits[from] / 4))
  end
  reply[head + 1] = granted

  for step = from, cost > 0 and granted > 0 and to or 0, STEP do
    local meter, cell, tenant = meters[plan[step]], plan[step + 1], plan[step + 3]
    local passed = min(granted, fits[step])
    if passed > 0 then
      used[cell], added[cell] = used[cell] + passed * cost, (added[cell] or 0) + passed * cost
      if tenant > 0 then
        local round = plan[step + 4]
        local lead = used[tenant] - used[round]
        used[tenant] = used[round] + max(0, lead) + cost
        used[round] = max(used[round], lead > 0 and used[tenant] - meter.capacity / meter.rungs / 2 or 0)
        added[tenant], added[round] = 0, 0
      end
    end
    if flags % 2 == COUNT_ALLOWED then
      local usage = meter.ledger.usage
      usage[ALLOWED], usage[WOULD_REFUSE] = usage[ALLOWED] + passed, usage[WOULD_REFUSE] + granted - passed
      usage[SERVED_COST] = usage[SERVED_COST] + granted * cost
    end
  end

  if cost == 0 then
    for step = from, to, STEP do
      reply[head + 6 + (step - from) / STEP * 3] = waitFor(request, used, added, plan, step, math.huge)
    end
  elseif granted < count and flags < LEASE then
    local named, wait = nil, -1
    for step = from, to, STEP do
      local meter = meters[plan[step]]
      if fits[step] <= granted and not meter.shadow then
        local needed = meter.capacity == 0 and meter.window
          or cost > meter.most and math.huge
          or waitFor(request, used, added, plan, step, (granted + 1) * cost - rooms[step])
        if needed > wait then
          named, wait = step, needed
        end
      end
    end
    reply[head + 2], reply[head + 3] = (named - from) / STEP, wait
    reply[head + 6 + (named - from) / STEP * 3] = waitFor(request, used, added, plan, named, math.huge)
    if flags % 4 >= COUNT_REFUSED then
      local usage = meters[plan[named]].ledger.usage
      usage[REFUSED] = usage[REFUSED] + count - granted
      usage[DENIED_COST] = usage[DENIED_COST] + (count - granted) * cost
    end
  end
end
