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

-- A cell holds `used[cell] + added[cell]`. The judge writes its findings into `reply` after position `head`: how many
-- checks pass; the step that refuses the rest for longest (from 0, or -1) and its wait; and for each step its room and
-- its use before the group, and, if it refused or the cost is 0, how soon it is clear.
return function(request, used, added, reply)
  local meters, fits = request.meters, {}

  local function waitFor(meter, cell, need)
    if not meter.algorithm.wait then
      request.brief = false
      meter.algorithm = meter.make(meter, request)
    end
    need = math.min(need, used[cell] + added[cell])
    return need > 0 and math.max(0, meter.algorithm.wait(request.raws[cell], need, added[cell], cell)) or 0
  end

  local function leadOf(tenant, round)
    return used[tenant] + added[tenant] - used[round] - added[round]
  end

  local function takeTurn(tenant, round, cost, quantum)
    local lead = leadOf(tenant, round)
    added[tenant] = added[tenant] + cost + math.max(0, -lead)
    added[round] = added[round] + (lead > 0 and math.max(0, lead + cost - quantum) or 0)
  end

  local function refuse(head, plan, from, steps, cost, granted)
    local named, wait = nil, -1
    for i = 0, steps - 1 do
      local meter = meters[plan[from + i * STEP]]
      if fits[i + 1] <= granted and not meter.shadow then
        local needed = meter.capacity == 0 and meter.window
          or cost > meter.most and math.huge
          or waitFor(meter, plan[from + i * STEP + 1], (granted + 1) * cost - reply[head + 4 + i * 3])
        if needed > wait then
          named, wait = i, needed
        end
      end
    end
    local meter = meters[plan[from + named * STEP]]
    reply[head + 2], reply[head + 3] = named, wait
    reply[head + 6 + named * 3] = waitFor(meter, plan[from + named * STEP + 1], math.huge)
    return meter.ledger.usage
  end

  return function(head, plan, from, steps, cost, count, flags)
    local granted = count
    reply[head + 1], reply[head + 2], reply[head + 3] = 0, -1, 0
    for i = 1, steps do
      local step, at = from + (i - 1) * STEP, head + i * 3
      local meter, cell = meters[plan[step]], plan[step + 1]
      local spent, depth = used[cell] + added[cell], meter.capacity * plan[step + 2]
      if plan[step + 3] > 0 then
        local rung, lead = meter.capacity / meter.rungs, leadOf(plan[step + 3], plan[step + 4])
        depth = lead > 0 and lead + cost > rung / 2 and depth - rung or depth
      end
      local fit = cost > 0 and (depth - spent + EPSILON) / cost or count
      fit = fit >= 1 and fit - fit % 1 or (spent < EPSILON and cost <= meter.most and 1 or 0)
      fits[i] = fit
      if fit < granted and not meter.shadow then
        granted = fit
      end
      reply[at + 1], reply[at + 2] = depth - spent, spent
      reply[at + 3] = cost == 0 and waitFor(meter, cell, math.huge) or 0
    end
    if flags >= LEASE then
      -- A lease leaves most of the room to other processes.
      granted = math.min(granted, math.floor(fits[1] / 4))
    end
    reply[head + 1] = granted

    for i = 1, cost > 0 and granted > 0 and steps or 0 do
      local step = from + (i - 1) * STEP
      local meter, cell = meters[plan[step]], plan[step + 1]
      local passed = fits[i] < granted and fits[i] or granted
      added[cell] = added[cell] + passed * cost
      if plan[step + 3] > 0 and passed > 0 then
        takeTurn(plan[step + 3], plan[step + 4], cost, meter.capacity / meter.rungs / 2)
      end
      if flags % 2 == COUNT_ALLOWED then
        local usage = meter.ledger.usage
        usage[ALLOWED], usage[SERVED_COST] = usage[ALLOWED] + passed, usage[SERVED_COST] + granted * cost
        if passed < granted then
          usage[WOULD_REFUSE] = usage[WOULD_REFUSE] + granted - passed
        end
      end
    end

    if granted < count and flags < LEASE then
      local usage = refuse(head, plan, from, steps, cost, granted)
      if flags >= COUNT_REFUSED then
        usage[REFUSED] = usage[REFUSED] + count - granted
        usage[DENIED_COST] = usage[DENIED_COST] + (count - granted) * cost
      end
    end
  end
end
