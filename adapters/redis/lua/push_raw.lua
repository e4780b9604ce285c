-- Appends the payloads in ARGV to a raw queue's list.

return once(function()
  redis_call('RPUSH', SOURCE, unpack(ARGV, 2))
  wake()
  return {}
end)
