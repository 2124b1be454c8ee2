-- Take, renew or release the lease on one role of one stream. Returns 1 on success.
local action, name, role, token, ttl = unpack(ARGV, 2, 6)
local lease = key('lease', role .. ':' .. name)
local holder = redis.call('GET', lease)

if holder ~= token and not (action == 'take' and (not holder or holder == '')) then return 0 end
if action == 'release' then
  redis.call('DEL', lease)
  if redis.call('EXISTS', key('meta', name)) == 1 then mark(name, '') end
else
  redis.call('SET', lease, token, 'PX', ttl)
end
return 1
