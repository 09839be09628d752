"""The Lua that scripts begin with: it reads the clock, the lock and the state, and changes nothing."""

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
local lock_key = KEYS[1]
local state_key = KEYS[2]
local request = cjson.decode(ARGV[1])

local function stored(name)
  return redis.call('HMGET', state_key, name)[1] or ''
end

local function stored_number(name)
  return tonumber(stored(name)) or 0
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
