-- Brings back the jobs of hosts that died, and jobs that lost their place.

---Makes a job that is in no index ready again, in the place that it had.
---@param job Job
local function lapse(job)
  job.state, job.version, job.lapses = 'waiting', CALL .. 'L', job.lapses + 1
  put(job)
end

---Acts on up to STEP leases that have run out.
---@return boolean more
local function reap()
  local more = split_leases(NOW)
  local lapsed = redis_call('ZRANGEBYLEX', INDEX.running, '-', UNTIL_NOW, 'LIMIT', '0', STEP)
  for _, running in ipairs(lapsed) do
    later('ZREM', INDEX.running, running)
    lapse(find_member(sub(running, TIME + 1)))
  end
  flush()
  return more or #lapsed == STEP
end

---Whether some job is in no index or lease, as after an eviction or a stray DEL.
---@return boolean
local function has_orphans()
  local placed = count_running()
  for _, index in ipairs({ 'ready', 'delayed', 'done', 'dead' }) do
    placed = placed + redis_call('ZCARD', INDEX[index])
  end
  return redis_call('HLEN', JOBS) > placed
end

---Takes one step of a walk over all jobs that gives each orphan its place back.
---@param cursor string
---@return boolean more
local function repair(cursor)
  if not split_leases('+inf') then
    local page = redis_call('HSCAN', JOBS, cursor, 'COUNT', STEP / 4)
    for i = 1, #page[2], 2 do
      local job = find(page[2][i])
      if not locate(job) then
        if job.state == 'waiting' and due_of(job.head) <= NOW then lapse(job) else put(job) end
        flush()
      end
    end
    cursor = page[1]
    if cursor == '0' then
      redis_call('HDEL', META, 'repair')
      return false
    end
  end
  redis_call('HSET', META, 'repair', cursor)
  return true
end
