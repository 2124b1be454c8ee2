-- Drop a stream whose file has been written, unless it has changed since. Returns 1 if it is archived.
local name, epoch, length, sha256 = unpack(ARGV, 2, 5)
local meta = key('meta', name)
local current, archived, filed = unpack(redis.call('HMGET', meta, 'epoch', 'archived', 'filed'))

if current ~= epoch then return 0 end
if archived then return filed == length and 1 or 0 end
if redis.call('XLEN', key('stream', name)) ~= tonumber(length) then return 0 end
redis.call('HSET', meta, 'archived', 1, 'filed', length, 'sha256', sha256)
unload(name)
return 1
