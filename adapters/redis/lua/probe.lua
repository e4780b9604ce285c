#!lua flags=allow-oom
-- Fails if this server or user cannot run the other scripts, and writes nothing. Redis
-- rejects a script with these flags wherever it would reject a claim: on a replica, when it
-- cannot save, or with too few replicas.

local key = KEYS[1]

local result = redis.pcall('EXISTS', key .. ':undeclared')
if type(result) == 'table' and result.err then
  return redis.error_reply('ERR a script cannot run EXISTS on a key that it derives from its declared keys: ' .. result.err)
end

if not redis.acl_check_cmd then return 1 end
local denied = {}
for _, command in ipairs({
  { 'GET', key }, { 'SET', key, '' }, { 'DEL', key }, { 'UNLINK', key }, { 'EXPIRE', key, '1' }, { 'PERSIST', key },
  { 'HGET', key, '' }, { 'HMGET', key, '' }, { 'HSET', key, '', '' }, { 'HDEL', key, '' }, { 'HEXISTS', key, '' },
  { 'HLEN', key }, { 'HSCAN', key, '0' },
  { 'ZADD', key, '0', '' }, { 'ZREM', key, '' }, { 'ZSCORE', key, '' }, { 'ZCARD', key }, { 'ZLEXCOUNT', key, '-', '+' },
  { 'ZRANGE', key, '0', '0' }, { 'ZRANGEBYLEX', key, '-', '+' }, { 'ZREVRANGEBYLEX', key, '+', '-' },
  { 'ZRANGEBYSCORE', key, '0', '0' }, { 'ZREMRANGEBYRANK', key, '0', '0' },
}) do
  -- It raises an error for a command that was renamed.
  local exists, allowed = pcall(redis.acl_check_cmd, unpack(command))
  if not (exists and allowed) then denied[#denied + 1] = command[1] end
end
if #denied > 0 then
  return redis.error_reply('ERR these required commands are denied or renamed: ' .. table.concat(denied, ', '))
end
return 1
