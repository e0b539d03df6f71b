-- The 16-bit hash of each of a rule's keys, which picks the Redis hash that holds it within a table.
return function(rule)
  local count = rule.header[RuleHeader.counters]
  rule.hashes = rule.hashes or { struct.unpack('<' .. string.rep('H', count), ARGV[1], rule.amounts[count + 1]) }
  return rule.hashes
end
