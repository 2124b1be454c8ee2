-- Append events to one stream. Lua does not roll back, so every check comes before the first write.
local name, queue, expected_epoch, new_epoch, role, token, day = unpack(ARGV, 2, 8)
local tokens, micro_usd = tonumber(ARGV[9]), tonumber(ARGV[10])
local day_limit, token_limit, usd_limit = tonumber(ARGV[11]), tonumber(ARGV[12]), tonumber(ARGV[13])
local day_usd_limit, marks = tonumber(ARGV[14]), ARGV[15] == '1'
local redaction, totals = ARGV[16], ARGV[17]
local FIRST_EVENT = 18 -- then pairs of idempotency key and JSON

local stream, seen, meta = key('stream', name), key('seen', name), key('meta', name)
local epoch, archived = unpack(redis.call('HMGET', meta, 'epoch', 'archived'))
local length = redis.call('XLEN', stream)
if not epoch and redis.call('SISMEMBER', prefix .. ':deleted', name) == 1 then return {'deleted'} end
if expected_epoch ~= '' and expected_epoch ~= epoch then return {'rebuilt'} end
if archived then return {'archived'} end
if redaction ~= latest_redaction() then return {'redactions'} end

local fresh, in_batch = {}, {}
for i = FIRST_EVENT, #ARGV, 2 do
  local id = ARGV[i]
  if id == '' or (not in_batch[id] and redis.call('SISMEMBER', seen, id) == 0) then
    in_batch[id] = true
    fresh[#fresh + 1] = i
  end
end
if #fresh == 0 then return {'ok', epoch or '', length, 0} end

if role ~= '' and redis.call('GET', key('lease', role .. ':' .. name)) ~= token then return {'lease'} end

local function passes(spent, more, limit)
  return limit > 0 and (tonumber(spent) or 0) + more > limit
end
if day ~= '' then
  if passes(redis.call('GET', key('budget', day)), tokens, day_limit) then return {'day'} end
  if passes(redis.call('GET', key('budget-usd', day)), micro_usd, day_usd_limit) then return {'day_usd'} end
  if passes(redis.call('HGET', meta, 'tokens'), tokens, token_limit) then return {'tokens'} end
  if passes(redis.call('HGET', meta, 'micro_usd'), micro_usd, usd_limit) then return {'usd'} end
end

if not epoch then
  epoch = new_epoch
  redis.call('HSET', meta, 'epoch', epoch)
end
for _, i in ipairs(fresh) do
  length = length + 1
  redis.call('XADD', stream, string.format('0-%d', length), 'e', ARGV[i + 1])
  if ARGV[i] ~= '' then redis.call('SADD', seen, ARGV[i]) end
end
if day ~= '' then
  redis.call('INCRBY', key('budget', day), ARGV[9])
  redis.call('EXPIRE', key('budget', day), 7 * 86400)
  redis.call('INCRBY', key('budget-usd', day), ARGV[10])
  redis.call('EXPIRE', key('budget-usd', day), 7 * 86400)
  redis.call('HINCRBY', meta, 'tokens', ARGV[9])
  redis.call('HINCRBY', meta, 'micro_usd', ARGV[10])
elseif role == '' then
  redis.call('ZADD', prefix .. ':streams', now(), name)
end
redis.call('ZADD', prefix .. ':resident', now(), name)
for number, counter in string.gmatch(totals, '(%d+) ([^\n]+)') do
  redis.call('HINCRBY', prefix .. ':totals', counter, number)
end
if marks then mark(name, queue) end
return {'ok', epoch, length, #fresh}
