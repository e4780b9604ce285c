-- Stores new jobs. ARGV[2] says that no id can be taken. Then come runs of jobs that
-- differ only in id and body:
--   count, rank, delay, at, state, unique, status, blob, size, then count times: id, body

local ARGV, FIRST, RUN = ARGV, 3, 9
local all_new = ARGV[2] == '1'

---@return (string|false)[] by position
local function stored_records()
  local ids, n, a = {}, 0, FIRST
  while a <= #ARGV do
    local count = tonumber(ARGV[a])
    for i = 1, count do ids[n + i] = ARGV[a + RUN + 2 * i - 2] end
    n, a = n + count, a + RUN + 2 * count
  end
  return redis_call('HMGET', JOBS, unpack(ids))
end

return once(function()
  local stored = not all_new and stored_records()
  local seen, records, entries = {}, {}, { ready = {}, delayed = {} }
  local position, r, a = 0, 0, FIRST

  while a <= #ARGV do
    local count, rank, delay, at, state, unique, status, blob, size = unpack(ARGV, a, a + RUN - 1)
    local due = tonumber(at) > NOW and tonumber(at) or NOW + delay
    local is_plain = state == 'waiting' and unique == '' and status == '' and blob == ''
    local list, time = entries.ready, ''
    if due > NOW then list, time = entries.delayed, stamp(due) end
    local e, start = #list, sub(new_head(rank, due, 0, 0, ''), 1, 16)
    a = a + RUN
    for _ = 1, tonumber(count) do
      position = position + 1
      local id = ARGV[a]
      local holder = not is_plain and state == 'waiting' and holder_of(unique)
      if stored and (stored[position] or seen[id]) then
        refuse(position, 'duplicate')
      elseif holder then
        refuse(position, 'unique', holder)
      elseif blob ~= '' and redis_call('PERSIST', blob_key(blob)) == 0 then
        refuse(position, 'evicted')
      else
        local head = pack('>c16I2BB', start, position, 0, #id)
        records[r + 1], records[r + 2], r = id, head .. ARGV[a + 1], r + 2
        if stored then seen[id] = true end
        if is_plain then
          list[e + 1], list[e + 2], e = '0', time .. head .. id, e + 2
        else
          local job = plain(id, head)
          job.state, job.unique, job.blob, job.size = state, unique, blob, tonumber(size)
          if state ~= 'waiting' then
            job.at = stamp(state == 'done' and NOW + delay or NOW)
          elseif unique ~= '' then
            redis_call('HSET', UNIQUE, unique, id)
          end
          if status ~= '' then set_status(id, status) end
          loaded[id] = job
          put(job)
        end
      end
      a = a + 2
    end
    if blob ~= '' and refused[#refused - 2] == position then redis_call('UNLINK', blob_key(blob)) end
  end

  bulk('HSET', JOBS, records)
  for index, list in pairs(entries) do bulk('ZADD', INDEX[index], list) end
  flush()
  if r > 0 then wake() end
  return refused
end)
