-- Leases due jobs. Answers {} if it had to tidy first, or has nothing to resend,
-- and is to be called again; { now } if it ran after the deadline in ARGV[9]; else
--   now, milliseconds to the next event, members end to end, their records, extras
-- where the extras are position, lapses, status and blob of each job that has a note.
-- A record of 0 stands for a job that a resent call no longer holds.

local max, max_bytes, lease_millis = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local lifo, audit, may_defer, stem = ARGV[5] == '1', ARGV[6] == '1', ARGV[7] == '1', ARGV[8]

---Reads members until they pass the budget, and drops the rest from the list.
---@param members string[]
---@param budget number
---@return string[] records, table extras
local function read(members, budget)
  local ids, extras, n = {}, {}, #members
  for i = 1, n do ids[i] = sub(members[i], HEAD + 1) end
  local records = redis_call('HMGET', JOBS, unpack(ids))
  for i = 1, n do
    if budget < 0 then
      members[i], records[i] = nil, nil
    else
      if not records[i] then records[i] = empty_record(ids[i], members[i]) end
      budget = budget - #records[i] + HEAD
      if byte(members[i], FLAGS) % 2 == NOTED then
        local job, e = find_member(members[i]), #extras
        extras[e + 1], extras[e + 2], extras[e + 4] = i, job.lapses, job.blob
        extras[e + 3] = redis_call('HGET', STATUS, job.id) or ''
        budget = budget - job.size
      end
    end
  end
  return records, extras
end

---Answers a resend with the jobs that its first sending still holds. It writes nothing.
---@param packed string
---@return table
local function redeliver(packed)
  local members, lease, any = split_members(packed), find_lease(CALL), false
  local records, extras = read(members, math.huge)
  for i, member in ipairs(members) do
    local job = lease.open[i] ~= OPEN and find(sub(member, HEAD + 1))
    if lease.open[i] == OPEN or job and job.version == CALL .. pack('>I2', i) then any = true else records[i] = 0 end
  end
  return any and { NOW, 0, packed, records, extras } or {}
end

---@return string[]
local function newest_first()
  local members, from = {}, '-'
  while #members < max do
    local first = redis_call('ZRANGEBYLEX', INDEX.ready, from, '+', 'LIMIT', '0', '1')[1]
    if not first then break end
    local level = redis_call('ZREVRANGEBYLEX', INDEX.ready, '(' .. next_rank(first), '[' .. first, 'LIMIT', '0', max - #members)
    for i = 1, #level do members[#members + 1] = level[i] end
    from = '[' .. next_rank(first)
  end
  return members
end

---@return integer milliseconds 0 if nothing is to come
local function until_next()
  local soonest = tonumber(redis_call('ZRANGE', LEASES, '0', '0', 'WITHSCORES')[2])
  for _, index in ipairs({ INDEX.delayed, INDEX.running }) do
    local first = redis_call('ZRANGE', index, '0', '0')[1]
    if first then soonest = math.min(soonest or math.huge, (struct.unpack('>I6', first))) end
  end
  return soonest and math.max(soonest - NOW, 1) or 0
end

local before = recall()
if before then return redeliver(before) end

-- Nobody waits for this reply. Expired leases stay as they are too: after a stall, their
-- holders are about to renew or settle them.
if NOW >= tonumber(ARGV[9]) then return { NOW } end

local repairing = (meta[2] or audit and has_orphans()) and repair(meta[2] or '0')
local reaping, promoting = reap(), promote()
if may_defer and (repairing or reaping or promoting) then return {} end
if SOURCE then adopt(max - redis_call('ZCARD', INDEX.ready), max_bytes, lifo, stem) end

local members = lifo and newest_first() or redis_call('ZRANGE', INDEX.ready, '0', max - 1)
if #members == 0 then return { NOW, repairing and 1 or until_next(), '', {}, {} } end

local records, extras = read(members, max_bytes)
local packed = table.concat(members)
redis_call('HSET', lease_key(CALL), 'members', packed, 'open', string.rep(string.char(OPEN), #members), 'count', #members)
redis_call('ZADD', LEASES, NOW + lease_millis, CALL)
if lifo then bulk('ZREM', INDEX.ready, members) else redis_call('ZREMRANGEBYRANK', INDEX.ready, '0', #members - 1) end
flush()
remember(packed)
return { NOW, 0, packed, records, extras }
