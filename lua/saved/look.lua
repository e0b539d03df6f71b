-- Reply: the marker's `database`, `serial` and `ready` (see marker.lua), and how many resets wait to be saved.
local marker = require('saved/marker')
local reply = redis.call('HMGET', marker.key, 'database', 'serial', 'ready')
reply[4] = redis.call('ZCARD', marker.resets)
return reply
