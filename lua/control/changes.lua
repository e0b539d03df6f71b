-- The change log: a stream of about the last 10,000 entries, each with one field, json. It never expires.
local function append(key, json)
  redis.call('XADD', require('typed')(key, 'stream'), 'MAXLEN', '~', 10000, '*', 'json', json)
end

return { append = append }
