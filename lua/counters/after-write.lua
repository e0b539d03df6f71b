-- Removes cells that were just written from the older tables that held them, and lists them in the journal.
-- A negative number in `cells` is a cell that needs no listing.
local clock = require('clock')

return function(request, meter, cells, journalKey)
  local homes, byHome, entries = meter.homes or {}, {}, {}
  for _, noted in ipairs(cells) do
    local cell = noted < 0 and -noted or noted
    local field, home = request.fields[cell], homes[cell]
    if home then
      byHome[home] = byHome[home] or {}
      table.insert(byHome[home], field)
    end
    if noted > 0 then
      entries[#entries + 1] = struct.pack('<HBc0', request.hashes[cell], #field, field)
    end
  end
  for home, fields in pairs(byHome) do
    redis.call('HDEL', home, unpack(fields))
  end
  if entries[1] then
    local length = redis.pcall('RPUSH', journalKey, table.concat(entries))
    if type(length) == 'table' then
      redis.call('UNLINK', journalKey)
      length = redis.call('RPUSH', journalKey, table.concat(entries))
    end
    if length == 1 then
      clock.expire(journalKey, meter.ledger.tables[1].keep - meter.ledger.real + 1)
    end
  end
end
