-- A claim writes one lease for its whole batch, named after the call. LEASES holds
-- when it ends, and a hash holds its members, which of them are still open and how many.
-- A job that is extended, listed or lapses leaves the batch for the running index.
-- Its version, the lease's name and its position, stays the same.

---@class Lease
---@field open integer[] OPEN at each position that is still in the batch
---@field count integer
---@field before integer the count that is stored

local OPEN, CLOSED = 1, 0
local LEASE_NAME = 16

---@param name string
---@return string
local function lease_key(name) return BASE .. 'lease:' .. name end

---@type table<string, Lease>
local leases = {}

---@param name string
---@return Lease
local function find_lease(name)
  local lease = leases[name]
  if lease then return lease end
  local stored = redis_call('ZSCORE', LEASES, name) and redis_call('HMGET', lease_key(name), 'open', 'count') or {}
  local count = tonumber(stored[2]) or 0
  lease = { open = { byte(stored[1] or '', 1, -1) }, count = count, before = count }
  leases[name] = lease
  return lease
end

---Takes a position out of its batch.
---@param lease Lease
---@param position integer
---@return boolean was_open
local function leave(lease, position)
  if lease.open[position] ~= OPEN then return false end
  lease.open[position], lease.count = CLOSED, lease.count - 1
  return true
end

---Writes the queued changes, then the leases that they were taken from.
local function commit()
  flush()
  for name, lease in pairs(leases) do
    if lease.count == 0 then
      redis_call('DEL', lease_key(name))
      redis_call('ZREM', LEASES, name)
    elseif lease.count ~= lease.before then
      redis_call('HSET', lease_key(name), 'open', string.char(unpack(lease.open)), 'count', lease.count)
    end
  end
  leases = {}
end

---@param packed string members end to end
---@return string[]
local function split_members(packed)
  local members, from = {}, 1
  while from < #packed do
    local to = from + HEAD - 1 + byte(packed, from + HEAD - 1)
    members[#members + 1], from = sub(packed, from, to), to + 1
  end
  return members
end

---Gives about STEP jobs of the batches that end by then a lease each.
---@param by integer|'+inf'
---@return boolean more
local function split_leases(by)
  local found, moved = redis_call('ZRANGEBYSCORE', LEASES, '-inf', by, 'WITHSCORES', 'LIMIT', '0', STEP), 0
  for i = 1, #found, 2 do
    if moved >= STEP then break end
    local name, ends = found[i], stamp(tonumber(found[i + 1]))
    local lease = find_lease(name)
    for position, member in ipairs(split_members(redis_call('HGET', lease_key(name), 'members') or '')) do
      if leave(lease, position) then
        local job = find_member(member)
        job.state, job.version, job.at = 'running', name .. pack('>I2', position), ends
        put(job)
        moved = moved + 1
      end
    end
    lease.count, moved = 0, moved + 1
  end
  commit()
  return moved >= STEP
end

---Takes a job out of its batch or index, if the receipt holds.
---@param id string
---@param version string
---@return Job?
local function take(id, version)
  local job = find(id)
  local batched = #version == LEASE_NAME + 2 and not (job and job.version == version)
  if batched and leave(find_lease(sub(version, 1, LEASE_NAME)), (struct.unpack('>I2', version, LEASE_NAME + 1))) then
    if not job then
      job = plain(id, new_head(NORMAL_RANK, NOW, 0, 0, id))
      loaded[id] = job
      empty_record(id, job.head)
    end
    job.state, job.version = 'running', version
    return job
  end
  if not job or job.version ~= version then return nil end
  local index = job.state
  if index == 'waiting' then index = locate(job) end
  if not index then return nil end
  later('ZREM', INDEX[index], entry(job, index))
  return job
end

---@return integer
local function count_running()
  local count = redis_call('ZCARD', INDEX.running)
  for _, name in ipairs(redis_call('ZRANGE', LEASES, '0', '-1')) do
    count = count + (redis_call('HGET', lease_key(name), 'count') or 0)
  end
  return count
end
