-- ARGV: ids of rules. Reply: for each of their tables, the id, its name, its bits, and its journal's length.
local marker = require('saved/marker')
local ledgers = require('counters/ledger')
local cells = require('counters/cells')
local typed = require('typed')

local reply, now = {}, require('clock').now()
for _, id in ipairs(ARGV) do
  for _, each in ipairs(ledgers.load(KEYS[1], id, now).tables) do
    local journal = typed(cells.journalKey({ prefix = marker.prefix .. id .. ':' }, each), 'list')
    reply[#reply + 1] = { id, each.name, each.bits, redis.call('LLEN', journal) }
  end
end
return reply
