-- Acknowledges, deletes, answers and dead-letters a batch of requests, each at most once however many workers hold it.
-- KEYS: the requests, the dead letters, then the reply lists.
-- ARGV: the group, then six values a request: its entry id, the index of its reply list in KEYS (0: none), its answer,
-- and for a dead letter its reason (else ''), body and reply name.
-- Expiry: a reply list goes a minute after its last answer.
local typed = require('typed')
local expire = require('clock').expire

local REPLY_TTL_MS, MAX_REPLIES, MAX_DEAD = 60000, 20000, 10000

local settled, answers = {}, {}
for at = 2, #ARGV, 6 do
  local id, list, answer, reason, body, replyTo = unpack(ARGV, at, at + 5)
  if redis.call('XACK', KEYS[1], ARGV[1], id) == 1 then
    settled[#settled + 1] = id
    if list ~= '0' then
      answers[list] = answers[list] or {}
      table.insert(answers[list], answer)
    end
    if reason ~= '' then
      typed(KEYS[2], 'stream')
      redis.call('XADD', KEYS[2], 'MAXLEN', MAX_DEAD, '*', 'reason', reason, 'request', body, 'replyTo', replyTo)
    end
  end
end

for list, texts in pairs(answers) do
  local key = typed(KEYS[tonumber(list)], 'list')
  if redis.call('RPUSH', key, unpack(texts)) > MAX_REPLIES then redis.call('LTRIM', key, -MAX_REPLIES, -1) end
  expire(key, REPLY_TTL_MS)
end
if #settled > 0 then redis.call('XDEL', KEYS[1], unpack(settled)) end
