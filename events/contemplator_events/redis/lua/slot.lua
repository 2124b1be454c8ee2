-- Join the line for a model, and say whether fewer than `limit` live places are ahead.
local line, limit, place = key('calls', ARGV[2]), tonumber(ARGV[3]), ARGV[4]

local function is_live(some_place)
  local token, job = string.match(some_place, '^(%S+) (.*)$')
  return redis.call('GET', key('lease', job)) == token
end

if not is_live(place) then return 'lease' end
if not redis.call('ZSCORE', line, place) then
  local last = redis.call('ZRANGE', line, -1, -1, 'WITHSCORES')[2]
  redis.call('ZADD', line, (tonumber(last) or 0) + 1, place)
end
local ahead = 0
while ahead < limit do
  local other = redis.call('ZRANGE', line, ahead, ahead)[1]
  if other == place then return 'go' end
  if is_live(other) then ahead = ahead + 1 else redis.call('ZREM', line, other) end
end
return 'wait'
