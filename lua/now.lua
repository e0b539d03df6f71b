-- KEYS: any key, which picks the cluster node. Reply: the time in whole milliseconds.
return math.floor(require('clock').now())
