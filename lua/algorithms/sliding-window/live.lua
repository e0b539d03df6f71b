-- How many of a Slice's hits came after `edge`, the start of the window. A slice that ends after `latest`, a window
-- from now, is damaged and has none.
return function(last, pace, count, edge, latest)
  local live = 0
  if last > edge and last <= latest then
    live = last - (count - 1) * pace > edge and count or math.ceil((last - edge) / pace)
  end
  return live
end
