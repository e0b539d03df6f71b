-- KEYS: the leader hash. Reply: term and node; nil when no one leads.
local lease = require('leader').live(KEYS[1])
return lease and { lease.term, lease.node }
