-- Put drafts in the place of their streams, all or none. drafts.py describes the three actions.
local action, epoch, redaction, last = unpack(ARGV, 2, 5)
local FIRST, FIELDS = 6, 5 -- for each draft: stream name, token, length, tokens and micro-dollars spent

if redis.call('HGET', key('meta', ARGV[FIRST]), 'draft') == ARGV[FIRST + 1] then return {'ok'} end -- a repeat
if action == 'create' and redaction ~= latest_redaction() then return {'changed'} end
for i = FIRST, #ARGV, FIELDS do
  local name, token, length = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2])
  local current, archived = unpack(redis.call('HMGET', key('meta', name), 'epoch', 'archived'))
  if action == 'create' and redis.call('SISMEMBER', prefix .. ':deleted', name) == 1 then
    return {'deleted', name}
  end
  if (current or '') ~= epoch or (action == 'restore') ~= (archived == '1') then return {'changed'} end
  if action == 'rewrite' and redis.call('XLEN', key('stream', name)) ~= length then return {'changed'} end
  if redis.call('XLEN', key('draft', token .. ':stream')) ~= length then return {'expired'} end
end

for i = FIRST, #ARGV, FIELDS do
  local name, token, length, tokens, micro_usd = unpack(ARGV, i, i + 4)
  local stream, seen, meta = key('stream', name), key('seen', name), key('meta', name)
  redis.call('RENAME', key('draft', token .. ':stream'), stream)
  redis.call('PERSIST', stream)
  redis.call('SUNIONSTORE', seen, seen, key('draft', token .. ':seen'))
  redis.call('HSET', meta, 'draft', token)
  redis.call('HDEL', meta, 'archived')
  if action == 'create' then
    redis.call('HSET', meta, 'epoch', token, 'tokens', tokens, 'micro_usd', micro_usd)
    redis.call('ZADD', prefix .. ':streams', now(), name)
  elseif action == 'rewrite' then
    redis.call('XADD', stream, string.format('0-%d', length + 1), 'e', last)
    redis.call('HSET', meta, 'epoch', token)
    redis.call('HDEL', meta, 'filed', 'sha256')
  end
  redis.call('ZADD', prefix .. ':resident', now(), name)
  mark(name, '')
end
return {'ok'}
