-- Take the streams that are due. Their marks move into the future, so a lost message is made up for.
-- Returns their names, and the milliseconds until the next mark (-1 for none).
local due, patience, time = key('due', ARGV[2]), tonumber(ARGV[3]), now()
local names = redis.call('ZRANGEBYSCORE', due, '-inf', time, 'LIMIT', 0, 200)
for _, name in ipairs(names) do
  redis.call('ZADD', due, time + patience, name)
end
local soonest = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
return {names, soonest and math.max(0, tonumber(soonest) - time) or -1}
