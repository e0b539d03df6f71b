-- Moves one dead letter back among the requests.
-- KEYS: the requests, the dead letters. ARGV: the letter's id, its body, its reply name.
-- Reply: 1, or 0 when the letter is gone.
if #redis.call('XRANGE', KEYS[2], ARGV[1], ARGV[1]) == 0 then return 0 end
redis.call('XADD', KEYS[1], '*', 'request', ARGV[2], 'replyTo', ARGV[3])
return redis.call('XDEL', KEYS[2], ARGV[1])
