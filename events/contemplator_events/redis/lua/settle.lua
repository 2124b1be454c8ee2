-- Move a mark to `delay` from now, or clear it (delay -1), unless it was set again since it was read.
local name, due, marks, delay = ARGV[2], key('due', ARGV[3]), ARGV[4], tonumber(ARGV[5])
if (redis.call('HGET', key('meta', name), 'marks') or '0') ~= marks then return end
if delay < 0 then
  redis.call('ZREM', due, name)
  for i = 6, #ARGV do -- the roles
    redis.call('ZREM', key('ready', ARGV[3]), ARGV[i] .. ':' .. name)
  end
else
  redis.call('ZADD', due, now() + delay, name)
end
