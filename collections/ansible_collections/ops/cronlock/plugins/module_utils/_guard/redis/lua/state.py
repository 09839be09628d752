"""The Lua that scripts share: it reads the clock, the lock and the state, and has the steps that change them."""

from __future__ import annotations

CLOCK = """
-- Before Redis 5, a script that has read the clock may write only after this call.
if redis.replicate_commands then
  redis.replicate_commands()
end

local clock = redis.pcall('TIME')
if clock.err then
  return redis.error_reply('ERR NOTIME ' .. clock.err)
end
local now_seconds = tonumber(clock[1])
local now = now_seconds * 1000 + math.floor(clock[2] / 1000)
"""

STATE = r"""
local FORMAT_VERSION = 1
local MOST_TICKS = 1000
local lock_key = KEYS[1]
local state_key = KEYS[2]
local request = cjson.decode(ARGV[1])

local function stored(name)
  return redis.call('HMGET', state_key, name)[1] or ''
end

local function stored_number(name)
  return tonumber(stored(name)) or 0
end

local function lines_in(text)
  local lines = {}
  for line in text:gmatch('[^\n]*\n') do
    table.insert(lines, line)
  end
  return lines
end

-- A list of ticks has a space after each.
local function is_listed(name, tick)
  return tick ~= '' and (' ' .. stored(name)):find(' ' .. tick .. ' ', 1, true) ~= nil
end

local function is_claimed(tick)
  return is_listed('ticks', tick)
end

-- `ledgers` has a line for each name that a job has had: the number of its ledger, and the name.
local function ledger_named(name)
  for number, its_name in stored('ledgers'):gmatch('(%d+)\t([^\n]*)\n') do
    if its_name == name then
      return number
    end
  end
  return nil
end

-- The time of the latest open pause of the caller's job, or ''.
local function paused_at()
  local ledger = ledger_named(cjson.decode(request.holder).ledger)
  return ledger and stored('paused:' .. ledger) or ''
end

local function answer(verdict, details)
  details.verdict = verdict
  return cjson.encode(details)
end

-- A state with no version is version 1. We cannot know what a later one means, so we do not touch it.
local version = stored('version')
if version ~= '' and (tonumber(version) or math.huge) > FORMAT_VERSION then
  return answer('newer_format', {key = lock_key, version = version, known = FORMAT_VERSION})
end

-- The latest run and the lock, as the script found them. Later steps do not update these two tables.
local run = {
  token = stored('token'),
  fence = stored_number('fence'),
  kind = stored('kind'),
  since = stored_number('since'),
  skips = stored_number('skips'),
  is_revoked = stored('revoked') ~= '',
}
local lock = {
  value = redis.call('GET', lock_key),
  ttl = redis.call('PTTL', lock_key),
}

-- The state accounts for the lock: it is a lease, or the grace period after one.
lock.is_ours = lock.value == stored('value') and lock.ttl >= 0
lock.is_leased = lock.is_ours and run.token ~= ''

-- Any other lock counts until the time that it holds. It is the original cronlock's, or ours with its state lost.
local held_until = lock.value and tonumber(lock.value:match('^%d+$'))
lock.is_foreign = not lock.is_ours and held_until and held_until >= now_seconds

-- While the original's job runs, its lock has no TTL.
lock.is_original_running = lock.is_foreign and lock.ttl < 0

local function holder()
  if not lock.is_leased then
    return cjson.null
  end
  local details = cjson.decode(stored('holder'))
  details.age = math.max(now - run.since, 0) / 1000
  details.fence = run.fence
  details.expires_in = lock.ttl / 1000
  details.phase = stored('phase')
  details.attempt = stored_number('attempt')
  details.tick = tonumber(stored('tick'))
  details.silent_for = math.max(now - stored_number('renewed_at'), 0) / 1000
  return details
end

-- One value from INFO. It is '' if the server does not tell, or forbids INFO.
local info_sections = {}
local function info(section, name)
  info_sections[section] = info_sections[section] or redis.pcall('INFO', section)
  local text = info_sections[section]
  if type(text) ~= 'string' then
    return ''
  end
  return text:match('\n' .. name .. ':([^\r]*)') or ''
end

local function replica_count()
  return tonumber(info('replication', 'connected_slaves')) or 0
end

local function was_once_a_replica()
  return info('replication', 'master_replid2'):find('[^0]') ~= nil
end

local function is_cluster()
  -- The name is redis_mode, or server_mode on Valkey.
  return info('server', '%a+_mode') == 'cluster'
end
"""

SAVE = """
local function save(changes)
  local arguments = {}
  for name, content in pairs(changes) do
    table.insert(arguments, name)
    table.insert(arguments, tostring(content))
  end
  redis.call('HSET', state_key, unpack(arguments))
  if redis.call('PTTL', state_key) < request.keep_ms then
    redis.call('PEXPIRE', state_key, request.keep_ms)
  end
end
"""

TICKS = """
-- Ticks are a set, in order of arrival, each followed by a space. With only a highest tick, one host whose clock
-- is ahead would block all the ticks until then.
local function list(name, tick)
  local ticks = stored(name) .. tick .. ' '
  local count = select(2, ticks:gsub(' ', ' '))
  if count > MOST_TICKS then
    local end_of_oldest = ticks:find(' ')
    ticks = ticks:sub(end_of_oldest + 1)
  end
  save({[name] = ticks})
end

local function unlist(name, tick)
  local others = (' ' .. stored(name)):gsub(' ' .. tick .. ' ', ' ')
  save({[name] = others:sub(2)})
end

-- A claim is unused if its job never started, and only a person may start it now.
local function claim_tick()
  if is_listed('unused', request.tick) then
    unlist('unused', request.tick)
  end
  if request.tick ~= '' and not is_claimed(request.tick) then
    list('ticks', request.tick)
    save({last_tick = request.tick})
  end
end
"""

# The open tick is the latest of a job with rerun_if_lost, from its start until a run of it ends other than by a loss.
OPEN_TICK = """
local MOST_LOSSES = 3
local GIVEN_UP = 'its tick was lost ' .. MOST_LOSSES .. ' times'

local function open_tick(attempt, losses)
  save({
    open_tick = request.tick,
    open_job = cjson.decode(request.holder).name,
    open_token = request.token,
    open_attempt = attempt,
    open_losses = losses,
    open_reset_by = stored('reset_by'),
  })
end

local function close_tick()
  save({open_tick = '', open_token = ''})
end

-- Any reset since its start, by a guard of any release, means that the operator wants no more of it.
local function is_open(tick)
  return tick ~= '' and stored('open_tick') == tick and stored('open_reset_by') == stored('reset_by')
end

local function is_last_chance_of(token)
  return stored('open_token') == token and stored_number('open_losses') + 1 >= MOST_LOSSES
end
"""

LEASE = """
-- A holder renews every 2 s, so this is time enough for it to take back a lease that Redis has lost.
local SETTLE_MS = 5000

local is_own_run = run.token == request.token

local function hold_newcomers_back()
  save({settled_at = now + SETTLE_MS})
end

-- The lock holds what the original cronlock would store, which keeps the original out. Only its TTL is the lease.
local function extend_lease()
  local value = tostring(now_seconds + request.release + 1)
  -- This comes first, because a full server refuses a script whose first write needs memory.
  redis.call('PEXPIRE', lock_key, request.lease_ms)
  save({value = value, expires_at = now + request.lease_ms, renewed_at = now})
  redis.call('SET', lock_key, value, 'PX', request.lease_ms)
end

local function take_lock(fence, since, attempt, losses)
  save({
    version = FORMAT_VERSION,
    token = request.token,
    fence = fence,
    since = since,
    holder = request.holder,
    kind = request.kind,
    revoked = '',
    skips = 0,
    tick = request.tick,
    phase = request.phase,
    attempt = attempt,
  })
  claim_tick()
  if request.reruns then
    open_tick(attempt, losses)
  end
  extend_lease()
end

-- Whether the lock is the caller's, or Redis has forgotten that it is and nobody has come since.
local function is_rightful_holder()
  if is_own_run then
    return lock.is_ours or not lock.value
  end
  return run.fence < request.fence and not lock.is_original_running
end

-- With the state lost, nothing tells whether the lock that the caller replaces was its own, or a later run's.
local function allow_for_a_forgotten_holder()
  if lock.is_foreign then
    hold_newcomers_back()
  end
end
"""
