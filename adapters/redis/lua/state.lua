-- How State is stored: versions and values by key, the keys in order, and when some expire.

local VERSIONS, VALUES, ORDER, EXPIRY = KEYS[3], KEYS[4], KEYS[5], KEYS[6]

---@param key string
---@return string|false
local function version_of(key)
  local expires = redis_call('ZSCORE', EXPIRY, key)
  return (not expires or tonumber(expires) > NOW) and redis_call('HGET', VERSIONS, key)
end

---Appends key, version and value, if the entry exists.
---@param entries string[][]
---@param key string
local function collect(entries, key)
  local version = version_of(key)
  if version then entries[#entries + 1] = { key, version, redis_call('HGET', VALUES, key) or '' } end
end

---@param keys string[]
local function remove(keys)
  bulk('HDEL', VERSIONS, keys)
  bulk('HDEL', VALUES, keys)
  bulk('ZREM', ORDER, keys)
  bulk('ZREM', EXPIRY, keys)
end
