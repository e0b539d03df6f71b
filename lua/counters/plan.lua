-- Works through what decide.lua's first pass left: the openers that did not fit, then the plan, which is a list of
--   GROUP, steps, cost, count, flags, id, ms, step...   see judge.lua; `id` indexes ARGV, or is 0
--   TALLY, meter, eight totals                          usage that the caller decided by itself
-- and ends with 0. Appends to `reply` the number of those openers, then each one's cell and the judge's findings, then
-- for each group whether its id was seen before (1 or 0) and the findings. Returns the reply's length.
local GROUP, STEP, COUNT_ALL = 1, 5, 3

return function(request, numbers, at, unfit, reply, length)
  local makeJudge = require('counters/judge')
  local judge = makeJudge(request, reply, numbers, reply)

  length = length + 1
  reply[length] = #unfit / 4
  for i = 1, #unfit, 4 do
    local meter, cell, cost, count = unpack(unfit, i, i + 3)
    reply[length + 1] = cell
    judge(length + 1, { meter, cell, 1, 0, 0 }, 1, 1, cost, count, COUNT_ALL)
    length = length + 7
  end

  while numbers[at] ~= 0 do
    if numbers[at] == GROUP then
      local steps, id = numbers[at + 1], numbers[at + 5]
      local size, key = 3 + 3 * steps, id > 0 and request.prefix .. 'once:' .. ARGV[id]
      local earlier = key and redis.pcall('GET', key)
      local repeated = earlier and type(earlier) == 'string' and #earlier >= 48 and #earlier % 24 == 0
      length = length + 1
      reply[length] = repeated and 1 or 0
      if repeated then
        -- An answer under other rules than today's still says whether the check passed.
        for i = 1, size do
          reply[length + i] = i * 8 <= #earlier and struct.unpack('<d', earlier, i * 8 - 7) or 0
        end
        reply[length + 2] = math.min(reply[length + 2], steps - 1)
      else
        judge(length, numbers, at + 7, steps, numbers[at + 2], numbers[at + 3], numbers[at + 4])
        if key then
          local answer = struct.pack('<' .. string.rep('d', size), unpack(reply, length + 1, length + size))
          redis.call('SET', key, answer, 'PX', numbers[at + 6])
        end
      end
      length, at = length + size, at + 7 + STEP * steps
    else
      local usage = request.meters[numbers[at + 1]].ledger.usage
      for i = 1, 8 do
        usage[i] = usage[i] + numbers[at + 1 + i]
      end
      at = at + 10
    end
  end
  return length
end
