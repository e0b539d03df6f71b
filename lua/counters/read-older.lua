-- Looks in a ledger's older tables for the cells that its newest lacks, and notes in `meter.homes` where they are.
return function(request, meter, readTable)
  local raws, tables, homes = request.raws, meter.ledger.tables, nil
  local cells, hashes, fields, count = {}, {}, {}, 0
  for cell = meter.first, meter.last do
    if not raws[cell] then
      count = count + 1
      cells[count], hashes[count], fields[count] = cell, request.hashes[cell], request.fields[cell]
    end
  end
  for age = 2, #tables do
    if count == 0 then
      break
    end
    local found, run, left = {}, 1, 0
    local runs = readTable(meter, tables[age], hashes, fields, found, 1, count)
    for i = 1, count do
      run = i > runs[run + 1] and run + 2 or run
      if found[i] then
        homes = homes or {}
        raws[cells[i]], homes[cells[i]] = found[i], runs[run]
      else
        left = left + 1
        cells[left], hashes[left], fields[left] = cells[i], hashes[i], fields[i]
      end
    end
    count = left
  end
  meter.homes = homes
end
