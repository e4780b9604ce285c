-- Lists jobs. ARGV: state, id, lower and upper bound of the index, reverse, limit, bytes, bare.
-- Answers {} if it had to tidy first and is to be called again, else now, the entry to go on
-- from, and for each job: id, version, state, time, record, status, blob.

local state, id, low, high = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local reverse, limit, budget, bare = ARGV[6] == '1', tonumber(ARGV[7]), tonumber(ARGV[8]), ARGV[9] == '1'
local rows = {}

---@param job Job
---@param index string
local function show(job, index)
  local at = job.state == 'waiting' and due_of(job.head) or struct.unpack('>I6', job.at)
  local record, status, blob = '', '', ''
  if not bare then
    record = redis_call('HGET', JOBS, job.id) or empty_record(job.id, job.head)
    status = redis_call('HGET', STATUS, job.id) or ''
    if job.blob ~= '' and redis_call('EXISTS', blob_key(job.blob)) == 1 then blob = job.blob end
    budget = budget - (#record - HEAD) - #status - job.size
  end
  rows[#rows + 1] = { job.id, job.version, index == 'delayed' and at <= NOW and 'ready' or index, at, record, status, blob }
end

if id ~= '' then
  local job = find(id)
  local index = job and locate(job)
  if job and not index then
    if split_leases('+inf') then return {} end
    index = locate(job)
  end
  if index then show(job, index) end
  flush()
  return { NOW, '', rows }
end

if state == 'ready' and promote() or state == 'running' and split_leases('+inf') then return {} end
-- Jobs that have come due are ready, whether or not they have been moved.
if state == 'delayed' and (low == '-' or struct.unpack('>I6', low, 2) <= NOW) then low = '[' .. stamp(NOW + 1) end
if reverse then low, high = high, low end

local entries = redis_call(reverse and 'ZREVRANGEBYLEX' or 'ZRANGEBYLEX', INDEX[state], low, high, 'LIMIT', '0', limit + 1)
while #rows < math.min(#entries, limit) and budget >= 0 do
  show(find_member(sub(entries[#rows + 1], state == 'ready' and 1 or TIME + 1)), state)
end
flush()
return { NOW, #rows < #entries and entries[#rows] or '', rows }
