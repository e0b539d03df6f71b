-- Returns the key, having removed it if it holds another type, so that a stray write cannot wedge its users.
return function(key, wanted)
  local found = redis.call('TYPE', key).ok
  if found ~= wanted and found ~= 'none' then
    redis.call('UNLINK', key)
  end
  return key
end
