-- Looks at the next keys. ARGV: prefix, lower bound, how many.
-- Answers now, the key to go on from if there may be more, and the entries that have not expired.

local prefix, limit, entries = ARGV[2], tonumber(ARGV[4]), {}
local keys = redis_call('ZRANGEBYLEX', ORDER, ARGV[3], '+', 'LIMIT', '0', limit)
for _, key in ipairs(keys) do
  if sub(key, 1, #prefix) ~= prefix then return { NOW, '', entries } end
  collect(entries, key)
end
return { NOW, keys[limit] or '', entries }
