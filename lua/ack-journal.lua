-- Drops a page that read-journal.lua gave out, unless it has been given out again since.
-- KEYS: the rule's `pending` hash. ARGV: the page's ticket.
local list, taken, ticket = unpack(redis.call('HMGET', KEYS[1], 'cells', 'taken', 'ticket'))
if ticket ~= ARGV[1] then
  return
elseif tonumber(taken) >= #list then
  redis.call('UNLINK', KEYS[1])
else
  redis.call('HSET', KEYS[1], 'cells', list:sub(taken + 1), 'ticket', '')
end
