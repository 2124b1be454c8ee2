-- Add idempotency keys to a draft, or events after the given length. A repeat changes nothing.
local token, after = ARGV[2], ARGV[3]
local stream, seen = key('draft', token .. ':stream'), key('draft', token .. ':seen')

if after == 'keys' then
  redis.call('SADD', seen, unpack(ARGV, 4))
elseif redis.call('XLEN', stream) == tonumber(after) then
  for i = 4, #ARGV do
    redis.call('XADD', stream, string.format('0-%d', after + i - 3), 'e', ARGV[i])
  end
end
redis.call('EXPIRE', stream, 3600)
redis.call('EXPIRE', seen, 3600)
