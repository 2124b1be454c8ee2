-- Offer, take, renew or release the lease on one role of one stream. Returns 1 on success.
local action, name, role, token, ttl, queue = unpack(ARGV, 2, 7)
local job = role .. ':' .. name
local lease, ready = key('lease', job), key('ready', queue)
local holder = redis.call('GET', lease)

if action == 'offer' then
  if holder then return 0 end
  redis.call('SET', lease, '', 'PX', ttl)
  redis.call('ZADD', ready, 'NX', now(), job)
  return 1
end
if action == 'take' then redis.call('ZREM', ready, job) end
if holder ~= token and not (action == 'take' and (not holder or holder == '')) then return 0 end
if action == 'release' then
  redis.call('DEL', lease)
  if redis.call('ZSCORE', prefix .. ':resident', name) then mark(name, '') end
else
  redis.call('SET', lease, token, 'PX', ttl)
end
return 1
