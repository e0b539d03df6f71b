-- A counter's Slices with `added` hits at `now`, and without those slices that have left the window.
-- `edge` and `latest` are as in live.lua, and `sliceStart` is when the current slice began.

-- The pace of a slice with one hit: the most that the field holds.
local NO_PACE = 16777215

return function(raw, added, now, edge, latest, sliceStart)
  local newest = raw and #raw - #raw % Slice.BYTES - (Slice.BYTES - 1) or 0
  local pace, count, kept = added == 1 and NO_PACE or 0, added, nil
  if newest >= 1 then
    local last = Slice.unpack(raw, newest)
    if last.lastMs > edge and last.lastMs <= latest then
      local oldest, ending = 1, newest + (Slice.BYTES - 1)
      while oldest < newest and struct.unpack(Slice.FORMAT, raw, oldest) <= edge do
        oldest = oldest + Slice.BYTES
      end
      if last.lastMs >= sliceStart then
        local gap = now > last.lastMs and now - last.lastMs or 0
        pace = last.paceMs < pace and last.paceMs or pace
        pace, count, ending = gap < pace and gap or pace, last.count + added, newest - 1
      end
      kept = ending > oldest and raw:sub(oldest, ending)
    end
  end
  local slice = Slice.pack{ lastMs = now, paceMs = pace, count = count }
  return kept and kept .. slice or slice
end
