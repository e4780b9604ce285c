-- Answers ready, delayed, running, done, dead, and the oldest wait in milliseconds (-1: unknown).

local due = redis_call('ZLEXCOUNT', INDEX.delayed, '-', UNTIL_NOW)
local oldest = due > 0 and struct.unpack('>I6', redis_call('ZRANGE', INDEX.delayed, '0', '0')[1]) or NOW

-- The first job of each priority is its oldest.
local first = redis_call('ZRANGE', INDEX.ready, '0', '0')[1]
while first do
  oldest = math.min(oldest, due_of(first))
  first = redis_call('ZRANGEBYLEX', INDEX.ready, '[' .. next_rank(first), '+', 'LIMIT', '0', '1')[1]
end

local messages = SOURCE and redis_call('LLEN', SOURCE) or 0
return {
  redis_call('ZCARD', INDEX.ready) + due + messages,
  redis_call('ZCARD', INDEX.delayed) - due,
  count_running(),
  redis_call('ZCARD', INDEX.done),
  redis_call('ZCARD', INDEX.dead),
  messages > 0 and -1 or NOW - oldest,
}
