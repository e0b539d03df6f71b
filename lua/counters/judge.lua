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

-- Returns: how many checks pass; the tightest step, its room and its use before them; and if some do not pass, or the
-- cost is 0, the step that refuses for longest, its room, the wait, and the time until it is clear.
return function(request, plan, used, added, from, steps, cost, count, flags)
  local meters, to = request.meters, from + (steps - 1) * STEP
  local rooms, fits = {}, {}
  local granted, tightest = count, nil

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
    if not meter.shadow then
      granted = min(granted, fit)
      tightest = (not tightest or room < rooms[tightest]) and step or tightest
    end
  end
  if flags >= LEASE then
    -- A lease leaves most of the room to other processes.
    granted = min(granted, floor(fits[from] / 4))
  end

  local usedBefore = tightest and used[plan[tightest + 1]] or 0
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

  local function waitFor(step, need)
    local meter, cell = meters[plan[step]], plan[step + 1]
    need = min(need, used[cell])
    return need > 0 and meter.algorithm.wait(request.raws[cell], need, added[cell] or 0, cell) or 0
  end

  local named, wait = cost == 0 and tightest, 0
  for step = from, granted < count and flags < LEASE and to or 0, STEP do
    local meter = meters[plan[step]]
    if fits[step] <= granted and not meter.shadow then
      local needed = meter.capacity == 0 and meter.window
        or cost > meter.most and math.huge
        or waitFor(step, (granted + 1) * cost - rooms[step])
      if not named or needed > wait then
        named, wait = step, needed
      end
    end
  end
  if named and cost > 0 and flags % 4 >= COUNT_REFUSED then
    local usage = meters[plan[named]].ledger.usage
    usage[REFUSED] = usage[REFUSED] + count - granted
    usage[DENIED_COST] = usage[DENIED_COST] + (count - granted) * cost
  end

  local tightestIndex, tightestRoom = tightest and (tightest - from) / STEP or -1, tightest and rooms[tightest] or 0
  if not named then
    return granted, tightestIndex, tightestRoom, usedBefore, -1, 0, 0, 0
  end
  local namedRoom = rooms[named] - granted * cost
  return granted, tightestIndex, tightestRoom, usedBefore, (named - from) / STEP, namedRoom, wait, waitFor(named, 1e300)
end
