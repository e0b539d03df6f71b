-- KEYS: the change log. ARGV: the change as JSON.
require('control/changes').append(KEYS[1], ARGV[1])
