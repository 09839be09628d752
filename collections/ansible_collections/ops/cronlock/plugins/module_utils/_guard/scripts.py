"""Every step of a lease, as a Lua script. Each runs on Redis's clock, checks the owner, and is safe to send twice.

KEYS are the lock and its state, a hash. The one argument and the answer are JSON.
"""

from __future__ import annotations

_READ = """
if redis.replicate_commands then redis.replicate_commands() end
local lock, state, ask = KEYS[1], KEYS[2], cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local seconds = tonumber(clock[1])
local now = seconds * 1000 + math.floor(clock[2] / 1000)

local function field(name) return redis.call('HMGET', state, name)[1] or '' end
local s, names = {}, {'token', 'fence', 'value', 'kind', 'since', 'holder', 'revoked', 'released', 'skips'}
for i, stored in ipairs(redis.call('HMGET', state, unpack(names))) do s[names[i]] = stored or '' end
local fence, skips = tonumber(s.fence) or 0, tonumber(s.skips) or 0

local value, ttl = redis.call('GET', lock), redis.call('PTTL', lock)
-- While the original's job runs, its lock has no TTL.
local is_ours = value == s.value and ttl >= 0
local is_live = is_ours and s.token ~= ''
local is_foreign = value and not is_ours and value:match('^%d+$') ~= nil and tonumber(value) >= seconds

local function info(section)
  local text = redis.pcall('INFO', section)
  return function(name) return type(text) == 'string' and text:match('\\n' .. name .. ':([^\\r]*)') or '' end
end

local function holder()
  if not is_live then return false end
  local held = cjson.decode(s.holder)
  held.age, held.fence, held.expires_in = math.max(now - s.since, 0) / 1000, fence, ttl / 1000
  return held
end
"""

_WRITE = """
local MOST_TICKS, MOST_RUNS = 1000, 50

local function save(changes)
  local arguments = {}
  for name, content in pairs(changes) do
    arguments[#arguments + 1] = name
    arguments[#arguments + 1] = tostring(content)
  end
  redis.call('HSET', state, unpack(arguments))
  if redis.call('PTTL', state) < ask.keep_ms then redis.call('PEXPIRE', state, ask.keep_ms) end
end

local function is_claimed()
  return ask.tick ~= '' and (' ' .. field('ticks')):find(' ' .. ask.tick .. ' ', 1, true) ~= nil
end

-- A set in order of arrival: one bad clock cannot push the others out, or block ticks to come.
local function claim()
  if ask.tick == '' or is_claimed() then return end
  local ticks, count = (field('ticks') .. ask.tick .. ' '):gsub(' ', ' ')
  save({ticks = count > MOST_TICKS and ticks:sub(ticks:find(' ') + 1) or ticks, last_tick = ask.tick})
end

local function record(outcome, exit_code, since, host, count)
  local line = string.format('outcome=%s\\texit_code=%d\\tstarted=%.3f\\tended=%.3f\\thost=%s\\tcount=%d\\n',
    outcome, exit_code, since / 1000, now / 1000, host, count)
  local lines = {}
  for earlier in field('history'):gmatch('[^\\n]*\\n') do lines[#lines + 1] = earlier end
  if count > 1 and #lines > 0 and lines[#lines]:find('^outcome=skipped') then lines[#lines] = nil end
  lines[#lines + 1] = line
  save({history = table.concat(lines, '', math.max(#lines - MOST_RUNS + 1, 1))})
  if outcome == 'ran' then save({success = line}) end
end

-- The lock holds what the original would store. Only its TTL is the lease.
local function extend()
  -- First, because a full server refuses a script whose first write needs memory.
  redis.call('PEXPIRE', lock, ask.lease_ms)
  save({value = seconds + ask.release + 1, expires_at = now + ask.lease_ms})
  redis.call('SET', lock, tostring(seconds + ask.release + 1), 'PX', ask.lease_ms)
end

local function take(new_fence, since)
  save({token = ask.token, fence = new_fence, since = since, holder = ask.holder, kind = ask.kind})
  save({revoked = '', skips = 0})
  claim()
  extend()
end

-- Whether the lock is this run's, or Redis has forgotten that it is and nobody has come since.
local function is_rightful()
  if s.token == ask.token then return is_ours or not value end
  return fence < ask.fence and not (is_foreign and ttl < 0)
end
"""

ACQUIRE = (
    _READ
    + _WRITE
    + """
local SETTLE_MS = 5000
local server, replication = info('server'), info('replication')

local function answer(verdict, more)
  more.verdict = verdict
  return cjson.encode(more)
end

local function granted(granted_fence, since)
  local is_cluster = server('%a+_mode') == 'cluster'
  local replicas = tonumber(replication('connected_slaves')) or 0
  return answer('granted', {fence = granted_fence, since = since, replicas = replicas, is_cluster = is_cluster})
end

-- Every host skips the same tick, and only the first counts it.
local function skipped()
  local turn = tonumber(ask.tick) or math.floor(seconds / 60) * 60
  local is_counted = field('skipped_by') == ask.token
  local is_overlap = ask.kind == 'tick' or (ask.kind == 'plain' and now - (is_live and s.since or now) >= 50000)
  if is_overlap and not is_counted and (skips == 0 or turn > (tonumber(field('skipped_turn')) or 0)) then
    skips, is_counted = skips + 1, true
    save({skips = skips, skipped_turn = turn, skipped_by = ask.token})
    record('skipped', 200, now, cjson.decode(ask.holder).host, skips)
  end
  return answer('held', {holder = holder(), held_until = value, skips = skips, is_counted = is_counted})
end

-- After a restart, a failover or an eviction, a holder whose lease was lost needs time to take it back.
local function settle_ms()
  local replid, known = replication('master_replid'), field('replid')
  if replid ~= '' and replid ~= known then
    local is_promoted = known ~= '' or replication('master_replid2'):find('[^0]')
    save({replid = replid, settled_at = is_promoted and now + SETTLE_MS or 0})
  end
  if s.token ~= '' and s.revoked == '' and (tonumber(field('expires_at')) or 0) > now then
    save({expires_at = 0, settled_at = now + SETTLE_MS})
  end
  local since_start = (tonumber(server('uptime_in_seconds')) or math.huge) * 1000
  local left = (tonumber(field('settled_at')) or 0) - now
  -- Uptime is in whole seconds. More than SETTLE_MS left means that Redis's clock was set back.
  return math.max(left <= SETTLE_MS and left or 0, since_start >= 0 and SETTLE_MS + 1000 - since_start or 0)
end

local offset = ask.clock - now / 1000
if ask.tick ~= '' and ask.max_skew > 0 and math.abs(offset) > ask.max_skew then
  return answer('skewed', {offset = offset})
end
if s.token == ask.token and is_rightful() then
  if s.revoked ~= '' then return answer('grace', {held_until = seconds, skips = skips}) end
  extend()
  return granted(fence, tonumber(s.since))
end
if s.released == ask.token or is_claimed() then return answer('claimed', {holder = holder(), skips = skips}) end
if is_live then return skipped() end
local grace_applies = s.kind == 'plain' or ask.kind == 'plain' or (s.kind == 'now' and ask.kind == 'now')
if is_foreign or (is_ours and grace_applies) then
  -- A guard that knows no ticks has just run this one, as far as anyone can tell.
  local is_same_run = is_foreign and ttl < 0 and field('foreign') == value
  claim()
  if is_same_run then return skipped() end
  if ask.tick ~= '' then save({foreign = value, skips = 0}) end
  return answer('grace', {held_until = value, skips = 0})
end
local wait_ms = ask.is_probe and 0 or settle_ms()
if wait_ms > 0 then return answer('settling', {wait = wait_ms / 1000}) end
if s.token ~= '' then record('lock_lost', 201, tonumber(s.since), cjson.decode(s.holder).host, 1) end
take(math.max(fence + 1, now), now)
return granted(math.max(fence + 1, now), now)
"""
)

RENEW = (
    _READ
    + _WRITE
    + """
if s.token == ask.token and s.revoked ~= '' then
  return cjson.encode({verdict = 'revoked', left = is_ours and ttl / 1000 or 0})
end
if not is_rightful() then return cjson.encode({verdict = 'lost'}) end
if s.token == ask.token then extend() else take(ask.fence, ask.since) end
return cjson.encode({verdict = 'renewed'})
"""
)

# With no outcome, the job never started, and its tick is given back.
RELEASE = (
    _READ
    + _WRITE
    + """
if s.released == ask.token then return '{}' end
if is_rightful() then
  redis.call('DEL', lock)
  local grace_end = math.floor(ask.since / 1000) + ask.grace + 1
  local is_revoked = s.token == ask.token and s.revoked ~= ''
  save({token = '', revoked = '', fence = ask.fence, kind = ask.kind, value = grace_end, skips = 0})
  if ask.outcome ~= '' and not is_revoked and grace_end > seconds then
    redis.call('SET', lock, tostring(grace_end), 'PX', grace_end * 1000 - now)
  end
elseif s.token == ask.token then
  save({token = '', value = ''})
end
save({released = ask.token})
if ask.outcome ~= '' then
  claim()
  record(ask.outcome, ask.exit_code, ask.since, cjson.decode(ask.holder).host, 1)
elseif ask.tick ~= '' then
  save({ticks = (' ' .. field('ticks')):gsub(' ' .. ask.tick .. ' ', ' '):sub(2)})
end
return '{}'
"""
)

RESET = (
    _READ
    + _WRITE
    + """
local TIME_TO_STOP_MS = 10000
if field('reset_by') == ask.token then return cjson.encode({holder = holder()}) end
if not is_live then redis.call('DEL', lock) end
if is_live and ttl > TIME_TO_STOP_MS then redis.call('PEXPIRE', lock, TIME_TO_STOP_MS) end
save({reset_by = ask.token, revoked = s.token})
return cjson.encode({holder = holder()})
"""
)

STATUS = (
    _READ
    + """
return cjson.encode({
  holder = holder(), held_until = (is_ours or is_foreign) and tonumber(value), skips = skips,
  state = is_live and (s.revoked ~= '' and 'stopping' or 'running') or is_foreign and ttl < 0 and 'original'
    or (is_ours or is_foreign) and 'grace' or 'free',
  last_tick = tonumber(field('last_tick')) or false, history = field('history'), success = field('success'),
  server = info('replication')('master_replid'),
})
"""
)

# For --check: removes the probe's keys, and tells how the server could lose a real lease.
SURVEY = (
    _READ
    + """
redis.call('DEL', lock, state)
local server = info('server')
local valkey = server('valkey_version')
return cjson.encode({
  version = valkey ~= '' and 'Valkey ' .. valkey or 'Redis ' .. server('redis_version'),
  eviction = info('memory')('maxmemory_policy'), append_only = info('persistence')('aof_enabled'),
  is_cluster = server('%a+_mode') == 'cluster', time = now / 1000,
})
"""
)
