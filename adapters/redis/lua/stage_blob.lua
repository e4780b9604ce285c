#!lua flags=allow-oom
-- Stores ARGV[1] in KEYS[1] for ARGV[2] milliseconds unless the key exists, even at maxmemory.

redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2])
return 1
