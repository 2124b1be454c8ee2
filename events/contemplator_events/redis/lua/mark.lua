-- Mark a stream due without appending to it.
local name, queue = ARGV[2], ARGV[3]
if redis.call('EXISTS', key('meta', name)) == 1 then mark(name, queue) end
