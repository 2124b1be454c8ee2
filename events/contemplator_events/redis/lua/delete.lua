-- Delete a stream, and remember its name so that nothing is appended to it again.
local name = ARGV[2]
unload(name)
redis.call('DEL', key('meta', name))
redis.call('ZREM', prefix .. ':streams', name)
redis.call('SADD', prefix .. ':deleted', name)
