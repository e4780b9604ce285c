-- Applies changes. ARGV: lease names end to end, a code for each change, their ids, details.
-- The code of a plain job's deletion is its lease's number and its position there (2 bytes
-- each). Any other change has the code 0, and details: version, action, delay, status.

local names, codes = ARGV[2], ARGV[3]
local IDS, n = 3, #codes / 4
local has_work = false

---@param job Job
local function drop_blob(job)
  if job.blob ~= '' then redis_call('UNLINK', blob_key(job.blob)) end
  job.blob, job.size = '', 0
end

---@param job Job|false
---@return boolean
local function is_finished(job) return job and (job.state == 'done' or job.state == 'dead') end

---@param position integer
---@param id string
---@param version string
---@param action 'delete'|'release'|'retry'|'done'|'done-bare'|'dead'
---@param delay string
---@param status string
local function change(position, id, version, action, delay, status)
  local runs_again, job = action == 'release' or action == 'retry', find(id)
  local was_finished = is_finished(job)
  local holder = runs_again and was_finished and job.version == version and holder_of(job.unique)
  if holder then return refuse(position, 'unique', holder) end
  job = take(id, version)
  if not job then return refuse(position, 'stale') end

  if job.unique ~= '' and runs_again then
    redis_call('HSET', UNIQUE, job.unique, id)
  elseif job.unique ~= '' and not was_finished then
    redis_call('HDEL', UNIQUE, job.unique)
  end
  if status ~= '' or byte(job.head, FLAGS) % 2 == NOTED then set_status(id, status) end
  job.version, job.lapses = CALL, 0

  if action == 'delete' then
    drop_blob(job)
    later('HDEL', JOBS, id)
    later('HDEL', NOTES, id)
    return
  elseif runs_again then
    if action == 'retry' or was_finished or due_of(job.head) > NOW then
      job.head = new_head(job.head, action == 'retry' and NOW + delay or NOW, position, NOTED, id)
    end
    job.state, has_work = 'waiting', true
  elseif action == 'dead' then
    job.state, job.at = 'dead', stamp(NOW)
  else
    job.state, job.at = 'done', stamp(NOW + delay)
    if action == 'done-bare' then
      drop_blob(job)
      empty_record(id, job.head)
    end
  end
  put(job)
end

return once(function()
  local numbered, deleted, d, detail = {}, {}, 0, IDS + n + 1
  for i = 1, #names / LEASE_NAME do numbered[i] = sub(names, (i - 1) * LEASE_NAME + 1, i * LEASE_NAME) end
  for i = 1, n do
    local a, b, c, e = byte(codes, 4 * i - 3, 4 * i)
    local name, position, id = numbered[a * 256 + b], c * 256 + e, ARGV[IDS + i]
    if not name then
      change(i, id, unpack(ARGV, detail, detail + 3))
      detail = detail + 4
    elseif leave(leases[name] or find_lease(name), position) then
      d = d + 1
      deleted[d] = id
    else
      change(i, id, name .. pack('>I2', position), 'delete', '0', '')
    end
  end
  bulk('HDEL', JOBS, deleted)
  commit()
  if has_work then wake() end
  return refused
end)
