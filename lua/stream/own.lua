-- Removes a key that holds something other than `kind`, so that the next write heals it. True if the key remains.
return function(key, kind)
  local found = redis.call('TYPE', key).ok
  if found ~= kind and found ~= 'none' then redis.call('UNLINK', key) end
  return found == kind
end
