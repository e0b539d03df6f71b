-- Works through what decide.lua's first pass left: the openers that did not fit, then the plan, which is a list of
--   PLAIN, steps, cost, count, (meter, cell)...         checks that need nothing but room
--   GROUP, steps, cost, count, flags, id, ms, step...   any checks; see judge.lua. `id` indexes ARGV, or is 0
--   TALLY, meter, eight totals                          usage that the caller decided by itself
-- and ends with 0. Appends to `reply` the number of those openers, each one's cell and the judge's findings, and for
-- each group either FITTED and what each step had used, or JUDGED or REPEATED and the findings. Returns its length.
local PLAIN, GROUP, STEP, COUNT_ALL = 1, 2, 5, 3
local FITTED, JUDGED, REPEATED = 0, 1, 2
local ALLOWED, SERVED_COST = 1, 6

-- A cell holds `reply[cell] + numbers[cell]`: what it had before the batch, and what the batch has added.
return function(request, numbers, at, unfit, reply, length)
  local makeJudge = require('counters/judge')
  local meters, judge = request.meters, makeJudge(request, reply, numbers, reply)

  local function judgePlain(head, list, from, steps, cost, count)
    local spelled = {}
    for i = 0, steps - 1 do
      local step = i * STEP
      spelled[step + 1], spelled[step + 2] = list[from + 2 * i], list[from + 2 * i + 1]
      spelled[step + 3], spelled[step + 4], spelled[step + 5] = 1, 0, 0
    end
    judge(head, spelled, 1, steps, cost, count, COUNT_ALL)
    return head + 3 + 3 * steps
  end

  local function plain(head, from, steps, cost, count)
    local amount, last, out = cost * count, from + 2 * steps - 1, head
    for i = from, last, 2 do
      local cell = numbers[i + 1]
      local used = reply[cell] + numbers[cell]
      if used + amount > meters[numbers[i]].capacity then
        reply[head] = JUDGED
        return judgePlain(head, numbers, from, steps, cost, count)
      end
      out = out + 1
      reply[out] = used
    end
    for i = from, last, 2 do
      local cell, usage = numbers[i + 1], meters[numbers[i]].ledger.usage
      numbers[cell] = numbers[cell] + amount
      usage[ALLOWED], usage[SERVED_COST] = usage[ALLOWED] + count, usage[SERVED_COST] + amount
    end
    return out
  end

  local function group(head, from, steps, cost, count, flags, id, keepMs)
    local size, key = 3 + 3 * steps, id > 0 and request.prefix .. 'once:' .. ARGV[id]
    local earlier = key and redis.pcall('GET', key)
    if earlier and type(earlier) == 'string' and #earlier >= 48 and #earlier % 24 == 0 then
      reply[head] = REPEATED
      -- An answer under other rules than today's still says whether the check passed.
      for i = 1, size do
        reply[head + i] = i * 8 <= #earlier and struct.unpack('<d', earlier, i * 8 - 7) or 0
      end
      reply[head + 2] = math.min(reply[head + 2], steps - 1)
    else
      reply[head] = JUDGED
      judge(head, numbers, from, steps, cost, count, flags)
      if key then
        local findings = struct.pack('<' .. string.rep('d', size), unpack(reply, head + 1, head + size))
        redis.call('SET', key, findings, 'PX', keepMs)
      end
    end
    return head + size
  end

  length = length + 1
  reply[length] = #unfit / 4
  for i = 1, #unfit, 4 do
    reply[length + 1] = unfit[i + 1]
    length = judgePlain(length + 1, unfit, i, 1, unfit[i + 2], unfit[i + 3])
  end

  while numbers[at] ~= 0 do
    local kind, steps = numbers[at], numbers[at + 1]
    if kind == PLAIN then
      reply[length + 1] = FITTED
      length, at = plain(length + 1, at + 4, steps, numbers[at + 2], numbers[at + 3]), at + 4 + 2 * steps
    elseif kind == GROUP then
      length, at = group(length + 1, at + 7, unpack(numbers, at + 1, at + 6)), at + 7 + STEP * steps
    else
      local usage = meters[numbers[at + 1]].ledger.usage
      for i = 1, 8 do
        usage[i] = usage[i] + numbers[at + 1 + i]
      end
      at = at + 10
    end
  end
  return length
end
