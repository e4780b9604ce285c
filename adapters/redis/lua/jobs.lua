-- How a queue stores its jobs.
--
-- A job's head is 20 bytes that sort in the order of a FIFO claim:
--   rank (2: highest priority first), due (6), call number (8), position in that call (2), flags (1), id length (1)
-- JOBS maps an id to head .. body. Each index is a sorted set with all scores 0, so
-- ordered by its entries: head .. id in the ready one, time (6) .. head .. id in the rest.
--
-- That is all that a plain job has. Any other also has a note, which holds a Job.

---@class Job
---@field id string
---@field state 'waiting'|'running'|'done'|'dead' a waiting job is ready or delayed
---@field version string what a receipt must match
---@field head string
---@field at string the time in its index entry, unless it is waiting
---@field lapses integer
---@field unique string
---@field blob string names the key of a body that is too large to pass through Lua
---@field size integer the blob's

local JOBS, NOTES, STATUS, UNIQUE, LEASES = KEYS[3], KEYS[4], KEYS[5], KEYS[6], KEYS[7]
local INDEX = { ready = KEYS[8], delayed = KEYS[9], running = KEYS[10], done = KEYS[11], dead = KEYS[12] }
local SOURCE = KEYS[14] -- the list of a raw queue
local BASE = sub(META, 1, -#'meta' - 1)

local HEAD, FLAGS, TIME = 20, 19, 6
local NOTED, RAW = 1, 2
local NORMAL_RANK = pack('>I2', 1000)
-- The most jobs that one script moves in passing, so that Redis stays responsive.
local STEP = 2000

---@param millis integer
---@return string
local function stamp(millis) return pack('>I6', millis) end

-- The bound of a range that ends with the present millisecond.
local UNTIL_NOW = '(' .. stamp(NOW + 1)

---@param rank string
---@param due integer
---@param position integer
---@param flags integer
---@param id string
---@return string
local function new_head(rank, due, position, flags, id)
  return pack('>c2I6c8I2BB', rank, due, CALL, position, flags, #id)
end

---@param head string
---@return integer
local function due_of(head) return (struct.unpack('>I6', head, 3)) end

---@param head string
---@param flags integer
---@return string
local function with_flags(head, flags) return sub(head, 1, FLAGS - 1) .. string.char(flags, byte(head, HEAD)) end

---@param blob string
---@return string
local function blob_key(blob) return BASE .. 'body:' .. blob end

---@param id string
---@param head string
---@return Job
local function plain(id, head)
  return { id = id, state = 'waiting', version = sub(head, 9, 18), head = head, at = '', lapses = 0, unique = '', blob = '', size = 0 }
end

-- What this script has read, with the changes that flush has yet to write.
---@type table<string, Job|false>
local loaded = {}

---@param id string
---@param head string? the head in its index entry, if that is at hand
---@return Job|false
local function find(id, head)
  if loaded[id] ~= nil then return loaded[id] end
  local job = false
  local note = (not head or byte(head, FLAGS) % 2 == NOTED) and redis_call('HGET', NOTES, id)
  if note then
    job = plain(id, '')
    job.state, job.version, job.head, job.at, job.lapses, job.unique, job.blob, job.size = cmsgpack.unpack(note)
  else
    head = head or redis_call('HGET', JOBS, id)
    job = head and plain(id, sub(head, 1, HEAD))
  end
  loaded[id] = job
  return job
end

---@param member string head .. id
---@return Job
local function find_member(member) return find(sub(member, HEAD + 1), sub(member, 1, HEAD)) end

---@param job Job
---@param index string
---@return string
local function entry(job, index)
  if index == 'ready' then return job.head .. job.id end
  return (index == 'delayed' and sub(job.head, 3, 8) or job.at) .. job.head .. job.id
end

---The index that holds a job. There is none while it is in a batch's lease.
---@param job Job
---@return string?
local function locate(job)
  for _, index in ipairs(job.state == 'waiting' and { 'ready', 'delayed' } or { job.state }) do
    if redis_call('ZSCORE', INDEX[index], entry(job, index)) then return index end
  end
  return nil
end

---Stores a job that is in no index.
---@param job Job
local function put(job)
  if byte(job.head, FLAGS) ~= NOTED then job.head = with_flags(job.head, NOTED) end
  local index = job.state
  if index == 'waiting' then index = due_of(job.head) > NOW and 'delayed' or 'ready' end
  later('ZADD', INDEX[index], '0', entry(job, index))
  later('HSET', NOTES, job.id, cmsgpack.pack(job.state, job.version, job.head, job.at, job.lapses, job.unique, job.blob, job.size))
end

---@param id string
---@param status string
local function set_status(id, status)
  if status == '' then later('HDEL', STATUS, id) else later('HSET', STATUS, id, status) end
end

---Leaves a job with no body. It stays in JOBS, so that its id is still taken.
---@param id string
---@param head string
---@return string record
local function empty_record(id, head)
  local record = with_flags(head, 0)
  later('HSET', JOBS, id, record)
  return record
end

---The unfinished job that has a unique key.
---@param unique string
---@return string|false
local function holder_of(unique)
  local id = unique ~= '' and redis_call('HGET', UNIQUE, unique)
  return id and (loaded[id] or redis_call('HEXISTS', JOBS, id) == 1) and id
end

---Moves up to STEP jobs that have come due.
---@return boolean more
local function promote()
  local due = redis_call('ZRANGEBYLEX', INDEX.delayed, '-', UNTIL_NOW, 'LIMIT', '0', STEP)
  if #due == 0 then return false end
  for i = 1, #due do later('ZADD', INDEX.ready, '0', sub(due[i], TIME + 1)) end
  flush()
  redis_call('ZREMRANGEBYRANK', INDEX.delayed, '0', #due - 1)
  return #due == STEP
end

---The bound of a range that starts after member's priority, less its "[" or "(".
---@param member string
---@return string
local function next_rank(member) return pack('>I2', struct.unpack('>I2', member) + 1) end

-- The answer to a batch: position, code and holder for each item that was refused.
local refused = {}

---@param position integer
---@param code 'duplicate'|'unique'|'evicted'|'stale'
---@param holder string?
local function refuse(position, code, holder)
  local n = #refused
  refused[n + 1], refused[n + 2], refused[n + 3] = position, code, holder or ''
end

---Tells watchers of new work. A user who may not publish still stores it.
local function wake()
  redis.pcall('PUBLISH', string.match(BASE, '^[^:]*') .. ':wake', BASE)
end
