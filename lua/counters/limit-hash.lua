-- Beside a field for each rule (see limit.lua), a partition's `limits` hash holds `:term`, the latest controller term
-- seen, `:policy`, the time of the policy that its static limits came from, and `:adaptive:<rule>` for each rule that
-- a controller may write. No rule name starts with a colon.
local typed = require('typed')
local loadLimit = require('counters/limit')
local storeLimit = require('counters/store-limit')

-- Reads one of the two marks, and clears away a key of the wrong type.
local function mark(key, name)
  return tonumber(redis.call('HGET', typed(key, 'hash'), name)) or 0
end

-- Sets the limit that holds whenever no pin does.
local function set(key, rule, now, limit)
  local record, current, pinEnds = loadLimit(key, rule, now)
  if record and pinEnds > 0 then
    storeLimit(key, rule, record, now, current, pinEnds, limit)
  elseif current ~= limit then
    storeLimit(key, rule, record, now, limit, 0, 0)
  end
end

return { mark = mark, set = set }
