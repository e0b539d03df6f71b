-- How many of the hits in a counter's Slices came after `edge`, the start of the window. See live.lua for `latest`.
return function(raw, edge, latest)
  local used = 0
  for position = 1, raw and #raw - (Slice.BYTES - 1) or 0, Slice.BYTES do
    local slice = Slice.unpack(raw, position)
    local live = inline('algorithms/sliding-window/live')(slice.lastMs, slice.paceMs, slice.count, edge, latest)
    used = used + live
  end
  return used
end
