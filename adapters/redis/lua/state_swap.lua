-- Applies swaps. ARGV: the new version, then for each: key, expected version, value, TTL.
-- Answers the version that each got, or ''.

-- Each call frees more expired entries than it can add.
local SWEEP = 100

return once(function()
  remove(redis_call('ZRANGEBYSCORE', EXPIRY, '-inf', NOW, 'LIMIT', '0', SWEEP + #ARGV))
  local versions = {}
  for a = 3, #ARGV, 4 do
    local key, expected, value, ttl = unpack(ARGV, a, a + 3)
    local version = ARGV[2] .. '.' .. #versions
    if expected ~= '*' and expected ~= (version_of(key) or '') then
      version = ''
    elseif value == '' then
      remove({ key })
    else
      redis_call('HSET', VERSIONS, key, version)
      redis_call('HSET', VALUES, key, value)
      redis_call('ZADD', ORDER, '0', key)
      if ttl == '0' then redis_call('ZREM', EXPIRY, key) else redis_call('ZADD', EXPIRY, NOW + ttl, key) end
    end
    versions[#versions + 1] = version
  end
  return versions
end)
