-- Turns the messages of a raw queue's list into jobs.

local CROCKFORD = '0123456789ABCDEFGHJKMNPQRSTVWXYZ'
-- A message's size shows only once it is popped, so few are popped at a time.
local POP = 16

---@param want integer
---@param budget integer bytes
---@param from_tail boolean
---@param stem string a ULID less its last two digits
local function adopt(want, budget, from_tail, stem)
  local taken = 0
  while taken < want and budget >= 0 do
    local messages = redis_call(from_tail and 'RPOP' or 'LPOP', SOURCE, math.min(POP, want - taken))
    if not messages then break end
    for _, message in ipairs(messages) do
      taken, budget = taken + 1, budget - #message
      local position = from_tail and want + 1 - taken or taken
      local high, low = math.floor(position / 32) + 1, position % 32 + 1
      local id = stem .. sub(CROCKFORD, high, high) .. sub(CROCKFORD, low, low)
      local head = new_head(NORMAL_RANK, NOW, position, RAW, id)
      if #message <= MAX_INLINE then
        later('HSET', JOBS, id, head .. message)
        later('ZADD', INDEX.ready, '0', head .. id)
      else
        local job = plain(id, head)
        job.blob, job.size = id, #message
        redis_call('SET', blob_key(id), message)
        later('HSET', JOBS, id, head)
        put(job)
      end
    end
  end
  flush()
end
