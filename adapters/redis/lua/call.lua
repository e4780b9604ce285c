-- Starts every script: the format check, the clock, resends and batched writes.
--
-- KEYS[1] is the hash that holds the format and KEYS[2] the caller's memo.
-- ARGV[1] names the call: its number (8 bytes), then its caller (8 bytes).

local redis_call, pack, sub, byte = redis.call, struct.pack, string.sub, string.byte
local META, MEMO, CALL = KEYS[1], KEYS[2], ARGV[1]

-- Far longer than go-redis goes on resending.
local MEMO_MILLIS = '600000'
-- unpack fails near 8,000 values. Even, so that pairs stay together.
local CHUNK = 4000

local meta = redis_call('HMGET', META, 'format', 'repair')
if meta[1] and meta[1] ~= FORMAT then
  return redis.error_reply('FORMAT ' .. meta[1])
end

local clock = redis_call('TIME')
local NOW = clock[1] * 1000 + math.floor(clock[2] / 1000)

---What this call answered before, if it is a resend. A caller makes one call at
---a time, so one memo each is enough.
---@return string?
local function recall()
  local memo = redis_call('GET', MEMO)
  if not memo then return nil end
  if sub(memo, 1, 16) == CALL then return sub(memo, 17) end
  if struct.unpack('>I8', memo) > struct.unpack('>I8', CALL) then
    error('the caller has given this call up')
  end
  return nil
end

---@param answer string
local function remember(answer)
  redis_call('SET', MEMO, CALL .. answer, 'PX', MEMO_MILLIS)
  if not meta[1] then redis_call('HSET', META, 'format', FORMAT) end
end

---Runs work unless this call has run already, and answers the same either way.
---@param work fun(): table
---@return table
local function once(work)
  local before = recall()
  if before then return cmsgpack.unpack(before) end
  local answer = work()
  remember(cmsgpack.pack(answer))
  return answer
end

---@param command string
---@param key string
---@param values string[]
local function bulk(command, key, values)
  for i = 1, #values, CHUNK do
    redis_call(command, key, unpack(values, i, math.min(i + CHUNK - 1, #values)))
  end
end

---@type table<string, table<string, string[]>>
local pending = {}

---Queues a write for flush, which sends one command for each key.
---@param command 'ZREM'|'HDEL'|'ZADD'|'HSET'
---@param key string
---@param first string
---@param second string?
local function later(command, key, first, second)
  local keys = pending[command]
  if not keys then keys = {}; pending[command] = keys end
  local values = keys[key]
  if not values then values = {}; keys[key] = values end
  local n = #values
  values[n + 1], values[n + 2] = first, second
end

---Applies the queued writes, removals first.
local function flush()
  if not next(pending) then return end
  for _, command in ipairs({ 'ZREM', 'HDEL', 'ZADD', 'HSET' }) do
    for key, values in pairs(pending[command] or {}) do bulk(command, key, values) end
  end
  pending = {}
end
