"""The Lua that keeps a lease and ends it, and that behind --reset, --status and --check."""

from __future__ import annotations

RENEW = """
local function seconds_left()
  if lock.is_ours then
    return lock.ttl / 1000
  end
  return 0
end

local function note_progress()
  -- An old renewal may arrive after a newer one.
  if request.attempt < stored_number('attempt') then
    return
  end
  save({phase = request.phase, attempt = request.attempt})
  if stored('open_token') == request.token then
    save({open_attempt = request.attempt})
  end
end

local function take_lease_back()
  -- Redis knows nothing of this launch, so a claim that it has is another's.
  if is_claimed(request.tick) then
    save({shares_claim = request.token})
  end
  take_lock(request.fence, request.since, request.attempt, request.losses)
  allow_for_a_forgotten_holder()
end

if is_own_run and run.is_revoked then
  return answer('revoked', {left = seconds_left()})
end
if not is_rightful_holder() then
  return answer('lost', {})
end
if is_own_run then
  extend_lease()
  note_progress()
else
  take_lease_back()
end
if not request.is_unstarted then
  save({unstarted = ''})
end
return answer('renewed', {replicas = replica_count(), paused_at = paused_at()})
"""

RELEASE = """
local has_run = request.outcome ~= cjson.null

-- The lock stays for the grace period, counted from the start of the run, as the original's does.
local function free_lock()
  local grace_end = math.floor(request.since / 1000) + request.grace + 1
  local was_reset = is_own_run and run.is_revoked
  -- This comes first, because a full server refuses a script whose first write needs memory.
  redis.call('DEL', lock_key)
  save({token = '', revoked = '', fence = request.fence, kind = request.kind, value = grace_end, skips = 0})
  if has_run and not was_reset and grace_end > now_seconds then
    redis.call('SET', lock_key, tostring(grace_end), 'PX', grace_end * 1000 - now)
  end
end

local function leave_lock_to_its_new_owner()
  save({token = '', value = ''})
end

local function give_tick_back()
  -- If the state names another run, or none, the claim may be that of a host that has run the tick since.
  if not is_own_run or request.tick == '' then
    return
  end
  local is_left_to_a_person = request.cause == 'stop' or stored('took_unused') == request.token
  local has_opened_it = stored('open_token') == request.token
  local losses = stored_number('open_losses')
  if has_opened_it and losses > 0 and is_left_to_a_person then
    return close_tick()
  end
  if has_opened_it and losses > 0 then
    -- The claim is that of the run that was lost. The tick waits for its rerun as it did before.
    save({open_token = '', open_losses = losses - 1, open_attempt = stored_number('open_attempt') - 1})
    return
  end
  if has_opened_it then
    close_tick()
  end
  if stored('shares_claim') == request.token then
    return
  end
  if is_left_to_a_person then
    list('unused', request.tick)
  else
    unlist('ticks', request.tick)
  end
end

local function record_end(outcome, note)
  record_own({
    outcome = outcome,
    exit_code = request.exit_code,
    started = request.since,
    attempts = request.attempts,
    note = note,
    cause = request.cause,
    is_unstarted = not has_run,
  })
end

local function end_run()
  -- Redis may have lost the first claim, and granted the tick to another launch since.
  claim_tick()
  if not is_own_run and stored('tick') == request.tick then
    save({shares_claim = stored('token')})
  end
  local is_loss = request.outcome == 'lock_lost'
  local is_given_up = is_loss and is_last_chance_of(request.token)
  if is_given_up then
    record_end('failed', GIVEN_UP)
  else
    record_end(request.outcome, '')
  end
  -- A person has made up for the run that was lost.
  if request.is_again and not request.reruns and not is_loss and stored('open_tick') == request.tick then
    close_tick()
  end
  if stored('open_token') ~= request.token then
    return
  end
  if is_loss and not is_given_up then
    save({open_attempt = math.max(request.attempt, stored_number('open_attempt'))})
  else
    close_tick()
  end
end

if stored('released') == request.token then
  return answer('released', {})
end
if is_rightful_holder() then
  free_lock()
  allow_for_a_forgotten_holder()
elseif is_own_run then
  leave_lock_to_its_new_owner()
end
save({released = request.token})
if has_run then
  end_run()
else
  give_tick_back()
  if request.unstarted_as ~= cjson.null then
    record_end(request.unstarted_as, request.note)
  end
end
return answer('released', {})
"""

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
  return {host = who.host, name = who.name, started = run.since / 1000, line = line_of(record_of_loss(), who)}
end

local function seconds_or_null(ms)
  return ms and ms / 1000 or cjson.null
end

local function unused_claims()
  if not lock.is_leased and has_left_its_claim_unused() then
    return stored('unused') .. stored('tick')
  end
  return stored('unused')
end

local status = answer('status', {
  vanished = vanished_run(),
  ticks = stored('ticks'),
  unused = unused_claims(),
  proof_since = seconds_or_null(proof_since()),
  whole_since = seconds_or_null(whole_since()),
  depth = request.depth or 0,
  ledgers = ledgers(),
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

# From now on, the caller's missed ticks up to that one count as told.
CLOSE = """
local closed = 'closed:' .. ledger_of(cjson.decode(request.holder))
if request.closes > stored_number(closed) or stored_number(closed) * 1000 > request.host_time then
  save({[closed] = request.closes})
end

-- A launch that is on time needs no proof. If it must wait for another job, it passes that on to the later launches.
if request.note ~= '' then
  keep_proof()
  if not request.is_late and not has_started_afresh_since(request.tick) then
    save({proof_tick = request.tick .. ' ' .. stored('proof_since')})
  end
end

-- Each host finds that the tick has to wait for another job, and the first records it.
local waited = 'waited:' .. ledger_of(cjson.decode(request.holder))
if request.note ~= '' and stored(waited) ~= request.tick .. request.note and not is_claimed(request.tick) then
  save({[waited] = request.tick .. request.note})
  record_own({outcome = 'waited', exit_code = 0, started = now, note = request.note, is_unstarted = true})
end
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
