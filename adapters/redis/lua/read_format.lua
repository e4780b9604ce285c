#!lua flags=no-writes
-- Returns the value of KEYS[1] ('' if it is missing) and the time in milliseconds.

local clock = redis.pcall('TIME')
if clock.err then
  return redis.error_reply('ERR scripts cannot call TIME, which leases and delays need; allow it with +time: ' .. clock.err)
end
return { redis.call('GET', KEYS[1]) or '', clock[1] * 1000 + math.floor(clock[2] / 1000) }
