-- KEYS: the policy hash. ARGV: json, version, node, and the time of its first publication ('' for a new one).
-- Reply: the time that orders it among policies. An earlier policy never replaces a later one.
local current = require('policy').intact(KEYS[1])
local currentAt = current and tonumber(current[3]) or 0
local at = tonumber(ARGV[4]) or math.max(math.floor(require('clock').now()), currentAt + 1)
if at > currentAt then
  redis.call('UNLINK', KEYS[1])
  redis.call('HSET', KEYS[1], 'json', ARGV[1], 'version', ARGV[2], 'node', ARGV[3], 'at', string.format('%.0f', at))
end
return at
