-- Shared by every script. P is the key prefix, and NAME is "session:ID" or "project:ID".
--
--   P:stream:NAME       stream  the events, with ids 0-1, 0-2, ...; never trimmed
--   P:seen:NAME         set     the idempotency keys of those events
--   P:meta:NAME         hash    epoch; queue; marks (times marked due); tokens and micro_usd spent;
--                               filed (length) and sha256 of its archive file; archived; the last draft
--   P:lease:ROLE:NAME   string  the token of the worker that holds the job, or "" while it is queued
--   P:streams           zset    NAME by the time of a client's last append
--   P:resident          zset    NAME, unless it is archived, by the time of its last append or return
--   P:deleted           set     each NAME that was deleted, and may not come back
--   P:redactions        list    the salted fingerprints of texts that may not be stored
--   P:projects          hash    from the signs of a repository to its project; see engine/identity.py
--   P:draft:TOKEN:*             a stream and its seen set while they are being built; they expire
--   P:ready:QUEUE       zset    ROLE:NAME by the time since when the job has waited for a worker
--   P:calls:MODEL       zset    "TOKEN ROLE:NAME" for the leases in line to call that model
--   P:totals            hash    counts of jobs, calls, tokens and cost, for the metrics
--   P:due:QUEUE         zset    NAME by the time when it should next be looked at
--   P:wake:QUEUE        list    holds one item when a mark is new; sweepers block on it
--   P:workers:QUEUE     zset    worker ids by the time when they count as gone
--   P:budget:DAY        string  tokens spent on that UTC day under this prefix
--   P:budget-usd:DAY    string  millionths of a dollar spent on that day
--
-- Key names are built here and not passed as KEYS, so Redis Cluster cannot run these scripts.
local prefix = ARGV[1]

local function key(kind, name)
  return prefix .. ':' .. kind .. ':' .. name
end

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function latest_redaction()
  return redis.call('LINDEX', prefix .. ':redactions', -1) or ''
end

-- Take a stream's events out of Redis, and the stream off its schedule.
local function unload(name)
  local queue = redis.call('HGET', key('meta', name), 'queue')
  if queue then
    redis.call('ZREM', key('due', queue), name)
    for _, job in ipairs(redis.call('ZRANGE', key('ready', queue), 0, -1)) do
      if string.match(job, ':(.*)') == name then redis.call('ZREM', key('ready', queue), job) end
    end
  end
  redis.call('ZREM', prefix .. ':resident', name)
  redis.call('UNLINK', key('stream', name), key('seen', name))
end

-- Mark a stream due. A queue other than "" takes the stream over.
local function mark(name, queue)
  local meta = key('meta', name)
  local current = redis.call('HGET', meta, 'queue')
  if queue == '' then
    queue = current
  elseif queue ~= current then
    if current then redis.call('ZREM', key('due', current), name) end
    redis.call('HSET', meta, 'queue', queue)
  end
  if not queue then return end
  redis.call('HINCRBY', meta, 'marks', 1)
  redis.call('ZADD', key('due', queue), 'LT', now(), name)
  if redis.call('LLEN', key('wake', queue)) == 0 then redis.call('RPUSH', key('wake', queue), 1) end
end

