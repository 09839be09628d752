"""The Lua behind the operator's commands: --reset, --status and --check."""

from __future__ import annotations

RESET = """
-- A holder hears of the reset at its next renewal. The lock stays while it stops its job.
local TIME_TO_STOP_MS = 10000

local function end_lock()
  if not lock.is_leased then
    redis.call('DEL', lock_key)
  elseif lock.ttl > TIME_TO_STOP_MS then
    redis.call('PEXPIRE', lock_key, TIME_TO_STOP_MS)
  end
end

-- Sent twice, a reset must not stop the next holder.
if stored('reset_by') ~= request.token then
  end_lock()
  save({reset_by = request.token, revoked = run.token})
end
return answer('reset', {holder = holder()})
"""

STATUS = """
local function lock_state()
  if lock.is_leased and run.is_revoked then
    return 'stopping'
  elseif lock.is_leased then
    return 'running'
  elseif lock.is_original_running then
    return 'original'
  elseif lock.is_ours or lock.is_foreign then
    return 'grace'
  end
  return 'free'
end

local function held_until_or_null()
  if lock.is_ours or lock.is_foreign then
    return tonumber(lock.value)
  end
  return cjson.null
end

local function vanished_run()
  if run.token == '' or lock.is_leased then
    return cjson.null
  end
  local who = cjson.decode(stored('holder'))
  return {host = who.host, name = who.name, started = run.since / 1000}
end

local function proof_since_or_null()
  local since = proof_since()
  if since then
    return since / 1000
  end
  return cjson.null
end

return answer('status', {
  vanished = vanished_run(),
  ticks = stored('ticks'),
  proof_since = proof_since_or_null(),
  successes = stored('successes'),
  state = lock_state(),
  holder = holder(),
  held_until = held_until_or_null(),
  skips = run.skips,
  last_tick = tonumber(stored('last_tick')) or cjson.null,
  history = stored('history'),
  success = stored('success'),
  server = info('replication', 'master_replid'),
  used = lock.value ~= false or stored('fence') ~= '' or stored('last_tick') ~= '',
})
"""

# Removes the keys of a probe, and tells how the server could lose a real lease.
SURVEY = """
local function product_and_version()
  if info('server', 'valkey_version') ~= '' then
    return 'Valkey ' .. info('server', 'valkey_version')
  end
  return 'Redis ' .. info('server', 'redis_version')
end

local function info_error()
  local reply = redis.pcall('INFO', 'server')
  if type(reply) == 'table' then
    return reply.err
  end
  return cjson.null
end

redis.call('DEL', lock_key, state_key)
return answer('survey', {
  version = product_and_version(),
  eviction = info('memory', 'maxmemory_policy'),
  append_only = info('persistence', 'aof_enabled'),
  is_cluster = is_cluster(),
  info_error = info_error(),
  can_prove = incarnation() ~= '',
})
"""
