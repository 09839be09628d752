"""The Lua that decides whether a launch may run, and knows since when the state has been whole."""

from __future__ import annotations

PROOF = """
-- It changes with every restart and failover. It is '' without INFO.
local function incarnation()
  local run_id = info('server', 'run_id')
  if run_id == '' then
    return ''
  end
  return run_id .. ' ' .. info('replication', 'master_replid')
end

-- A replica that was promoted forgets its former replication id after an hour. Its counters still tell.
local function has_replicated()
  local has_received = (tonumber(info('stats', 'total_net_repl_input_bytes')) or 0) > 0
  local was_told = info('commandstats', 'cmdstat_replicaof') ~= '' or info('commandstats', 'cmdstat_slaveof') ~= ''
  return was_once_a_replica() or has_received or was_told
end

-- A lone server with an append-only file comes back with all that it had. A replica may not.
local function is_durable()
  local is_lone = not (request.uses_sentinel or is_cluster() or replica_count() > 0)
  return is_lone and info('persistence', 'aof_enabled') == '1' and not has_replicated()
end

-- nil if there is no proof.
local function proof_since()
  if incarnation() == '' then
    return nil
  end
  local has_survived = stored('proof_durable') == 'true' and is_durable()
  if stored('proof_server') == incarnation() or has_survived then
    return tonumber(stored('proof_since'))
  end
  return nil
end

-- From when no record is known to be lost, or nil. Unlike the proof, it needs no INFO.
local function whole_since()
  if stored('proof_since') ~= '' and not proof_since() and incarnation() ~= '' then
    return nil
  end
  if stored('whole_since') ~= '' and stored('whole_for') == stored('proof_since') then
    return stored_number('whole_since')
  end
  -- Guards of format 2 keep a proof only for a job with catch_up. A record that names its tick is not theirs, but from
  -- a run that outlived a loss.
  local first = stored('history'):match('[^\\n]*')
  local first_start = not first:find('\\ttick=') and tonumber(first:match('\\tstarted=([%d.]+)')) or nil
  return tonumber(stored('proof_since')) or (first_start and math.floor(first_start * 1000))
end

-- Jobs that share a key share its list of ticks, so a frequent one can push out the claim of a rare one.
local function may_be_pushed_out(tick)
  local later_ticks = 0
  for claimed in stored('ticks'):gmatch('%d+') do
    if tonumber(claimed) > tick then
      later_ticks = later_ticks + 1
    end
  end
  return later_ticks >= MOST_TICKS / 2
end

-- Whether the state knows all that became of the tick.
local function has_proof(tick_text)
  local tick = tonumber(tick_text)
  local since = proof_since()
  if tick == nil or since == nil or may_be_pushed_out(tick) then
    return false
  end
  return since < tick * 1000 or stored('proof_tick') == tick_text .. ' ' .. stored('proof_since')
end
"""

KEEPING = """
local function keep_proof()
  -- Ticks are on the hosts' clocks. Redis's covers a host that is behind, and a request that was long on its way.
  local present = request.host_time
  if request.shares_clock then
    present = math.max(present, now)
  end
  local whole = whole_since() or present
  if incarnation() ~= '' then
    save({proof_since = proof_since() or present, proof_server = incarnation(), proof_durable = is_durable()})
  end
  save({whole_since = whole, whole_for = stored('proof_since')})
end

-- Another host may have run the tick on time, just before this server started with a snapshot or with nothing.
local function has_started_afresh_since(tick)
  local uptime = tonumber(info('server', 'uptime_in_seconds'))
  if tick == '' or not uptime or uptime < 0 or info('persistence', 'aof_enabled') ~= '0' then
    return false
  end
  -- Uptime is in whole seconds, so it may be up to one too high.
  return request.host_time - (uptime - 1) * 1000 > tick * 1000
end
"""

PREPARE = """
-- What this Redis has from an earlier use says nothing of the time in which the job used another.
if request.is_new_store then
  save({proof_since = '', proof_server = '', whole_since = request.host_time, whole_for = ''})
end
keep_proof()
note_spans()
restore_pauses()
local is_changed = request.event ~= '' and add_event()
return answer('prepared', {pauses = pause_log(), is_changed = is_changed})
"""

SKIPPING = """
-- Hosts launch a job with no schedule at about the same time. Only a run older than this is from an earlier minute.
local EARLIER_MINUTE_MS = 50000

local function is_overlap()
  if request.kind == 'plain' then
    return lock.is_leased and now - run.since >= EARLIER_MINUTE_MS
  end
  -- Only a tick's first launch counts as a skip.
  return request.kind == 'tick' and not request.is_late and not request.is_asked_for
end

local function is_behind_past_run()
  return lock.is_leased and cjson.decode(stored('holder')).is_past == true
end

-- Every host skips the same tick, and only the first counts it.
local function count_skip()
  local this_minute = math.floor(now_seconds / 60) * 60
  local turn = tonumber(request.tick) or this_minute
  local is_new_turn = run.skips == 0 or turn > stored_number('skipped_turn')
  if is_overlap() and is_new_turn and stored('skipped_by') ~= request.token then
    save({skips = run.skips + 1, skipped_turn = turn, skipped_by = request.token})
    local entry = {outcome = 'skipped', exit_code = 200, started = now, count = run.skips + 1, is_unstarted = true}
    local who = lock.is_leased and cjson.decode(stored('holder')) or {}
    if who.ledger and who.ledger ~= '' and ledger_named(who.ledger) ~= ledger_of(caller) then
      entry.cause = 'other_job'
    elseif is_behind_past_run() then
      entry.cause = 'past_run'
    end
    record_own(entry)
    if stored('phase') == 'background' and stored('leftover_of') ~= run.token then
      save({leftover_of = run.token, leftover_seen_by = request.token})
    end
  end
end

local function skip()
  count_skip()
  return answer('held', {
    holder = holder(),
    held_until = tonumber(lock.value),
    skips = stored_number('skips'),
    is_counted = stored('skipped_by') == request.token,
    is_first_behind_leftover = stored('leftover_seen_by') == request.token,
    is_behind_past_run = is_behind_past_run(),
    pauses = pause_log(),
  })
end

-- Between runs that have ticks, the claims do the work of the grace period.
local function is_in_grace()
  if not lock.is_ours then
    return false
  end
  local are_both_by_hand = run.kind == 'now' and request.kind == 'now'
  return run.kind == 'plain' or request.kind == 'plain' or are_both_by_hand
end

-- The original cronlock, or a run without --schedule, holds the lock. Assume that it ran this tick.
local function yield_to_run_without_tick()
  if not caller.is_past then
    claim_tick()
  end
  local was_running_at_last_tick = lock.is_original_running and stored('foreign') == lock.value
  if was_running_at_last_tick then
    return skip()
  end
  if request.tick ~= '' then
    save({foreign = lock.value, skips = 0})
  end
  return answer('grace', {held_until = tonumber(lock.value), skips = 0})
end
"""

SETTLING = """
local function notice_another_server()
  local server = info('replication', 'master_replid')
  local known_server = stored('replid')
  if server == '' or server == known_server then
    return
  end
  save({replid = server})
  if known_server ~= '' or was_once_a_replica() then
    hold_newcomers_back()
  end
end

local function notice_vanished_lock()
  -- A reset ends a lease early on purpose.
  if run.token ~= '' and not run.is_revoked and stored_number('expires_at') > now then
    save({expires_at = 0})
    hold_newcomers_back()
  end
end

-- A caller that waits for a group asks more often than the holder renews, but it knows whom it has seen there.
local function notice_forgotten_holder()
  if request.seen_fence > math.max(run.fence, stored_number('missed_fence')) then
    save({missed_fence = request.seen_fence})
    hold_newcomers_back()
  end
end

local function wait_after_restart()
  local uptime = tonumber(info('server', 'uptime_in_seconds'))
  if not uptime or uptime < 0 then
    return 0
  end
  -- Uptime is in whole seconds, so it may be up to one too high.
  return SETTLE_MS - (uptime - 1) * 1000
end

local function wait_after_loss()
  local left = stored_number('settled_at') - now
  if left > SETTLE_MS then
    -- Redis's clock was set back.
    return 0
  end
  return left
end

-- After a restart, a failover or an eviction, a holder that Redis has forgotten needs time to take its lease back.
local function time_to_settle()
  if request.is_probe then
    return 0
  end
  notice_another_server()
  notice_vanished_lock()
  notice_forgotten_holder()
  return math.max(wait_after_restart(), wait_after_loss())
end
"""

CATCHING_UP = """
-- All the names that a job has had share its ledger. Redis may hear of the caller's only now.
local function is_callers_name(name)
  return name == caller.name or (name ~= '' and (ledger_named(name) or false) == ledger_of(caller))
end

local function is_lost(tick)
  local is_same_job = is_callers_name(stored('open_job'))
  local is_running = lock.is_leased and run.token == stored('open_token')
  return is_open(tick) and is_same_job and not is_running
end

-- Its holder's lease ended while it waited for its group. Without proof, Redis may have forgotten that it started.
local function is_abandoned(tick)
  if not has_never_started() or stored('tick') ~= tick then
    return false
  end
  local is_same_job = is_callers_name(cjson.decode(stored('holder')).name)
  return is_same_job and not lock.is_leased and not run.is_revoked
end

local function is_waiting(tick)
  return has_proof(tick) and is_owed(tick) and (is_lost(tick) or is_abandoned(tick) or not is_claimed(tick))
end

-- Whether a claimed tick can no longer be given back or lost.
local function is_settled(tick)
  local may_be_its_run = run.token ~= '' and stored('tick') == tick
  return not may_be_its_run and not is_open(tick)
end

-- A run without --schedule claims nothing. If one has begun since the tick, assume that it was for the tick.
local function has_run_without_claim()
  return run.kind == 'plain' and run.since >= tonumber(request.tick) * 1000
end
"""

ACQUIRE = """
local takes_over = (request.catches_up or request.is_asked_for) and not is_own_run and is_abandoned(request.tick)
local is_rerun = request.reruns and not takes_over and is_lost(request.tick) and stored('open_token') ~= request.token
local is_own_rerun = stored('open_token') == request.token and stored_number('open_losses') > 0
local needs_proof = request.is_late or ((is_rerun or is_own_rerun) and not request.is_asked_for)
local takes_unused = request.is_asked_for and is_listed('unused', request.tick)

local function granted()
  local losses = 0
  if request.reruns then
    losses = stored_number('open_losses')
  end
  return answer('granted', {
    fence = stored_number('fence'),
    since = stored_number('since'),
    attempt = stored_number('attempt'),
    losses = losses,
    replicas = replica_count(),
    is_cluster = is_cluster(),
    group = present_group(),
    pauses = pause_log(),
    paused_at = paused_at(),
  })
end

local function claimed()
  local is_final = is_claimed(request.tick) and is_settled(request.tick)
  return answer('claimed', {skips = run.skips, is_settled = is_final, pauses = pause_log()})
end

local function record_lost_run()
  if run.token == '' or is_own_run then
    return
  end
  local entry = record_of_loss()
  if is_last_chance_of(run.token) and not entry.is_unstarted then
    entry.outcome = 'failed'
    entry.note = GIVEN_UP
  end
  if has_left_its_claim_unused() and not takes_over then
    list('unused', stored('tick'))
  end
  record(entry)
end

local function give_tick_up()
  record_lost_run()
  close_tick()
  save({token = '', revoked = ''})
  return answer('given_up', {losses = MOST_LOSSES})
end

local function grant()
  record_lost_run()
  -- If the job does not start after all, the claim is to be as it was found.
  if takes_unused then
    save({took_unused = request.token})
  elseif request.is_again and is_claimed(request.tick) and not is_own_run then
    save({shares_claim = request.token})
  end
  -- The time makes the fence rise even when Redis has lost the last one.
  local fence = math.max(run.fence + 1, now)
  if is_own_rerun or (takes_over and is_open(request.tick)) then
    take_lock(fence, now, stored_number('open_attempt'), stored_number('open_losses'))
  elseif is_rerun then
    take_lock(fence, now, stored_number('open_attempt') + 1, stored_number('open_losses') + 1)
  else
    take_lock(fence, now, 1, 0)
  end
  -- A repeat of the first request may arrive after the job has started.
  if request.is_unstarted and not is_own_run then
    save({unstarted = request.token})
  end
  return granted()
end

local function unproven()
  return answer('unproven', {has_info = incarnation() ~= ''})
end

-- A holder that Redis has forgotten may yet come back, with its lease and its claim.
local function once_settled(step)
  local wait = time_to_settle()
  if wait > 0 then
    return answer('settling', {wait = wait / 1000})
  end
  return step()
end

-- The caller was granted the lock, and asks again because the reply was lost or came too late.
local function grant_again()
  if run.is_revoked then
    return answer('grace', {held_until = now_seconds, skips = run.skips})
  end
  if needs_proof and not has_proof(request.tick) then
    return unproven()
  end
  if not lock.is_leased then
    -- The lease has ended meanwhile. If this state is from a snapshot, another run may have come since.
    return once_settled(grant)
  end
  extend_lease()
  return granted()
end

if request.kind == 'tick' and not request.is_probe then
  keep_proof()
  note_spans()
end
restore_pauses()
if is_own_run and is_rightful_holder() then
  return grant_again()
end
if paused_at() ~= '' and request.kind ~= 'now' and not request.is_asked_for then
  local is_restored = stored('restored:' .. ledger_named(caller.ledger)) == paused_at()
  return answer('paused', {pauses = pause_log(), is_restored = is_restored})
end
if request.seen_start > 0 and has_started_since(request.seen_start) then
  return claimed()
end
if request.is_late and has_run_without_claim() then
  claim_tick()
end
local may_share_claim = is_rerun or takes_over or takes_unused or request.is_again
if stored('released') == request.token or (is_claimed(request.tick) and not may_share_claim) then
  return claimed()
end
if request.is_late and not is_owed(request.tick) then
  return answer('no_tick', {})
end
local rival, is_sure = rival_in_period()
if rival and not is_rerun then
  return supersede(rival, is_sure)
end
if is_waiting(request.waiting_tick) then
  return answer('tick_waits', {})
end
if lock.is_leased then
  return skip()
end
if needs_proof and not has_proof(request.tick) then
  return once_settled(unproven)
end
if lock.is_foreign or is_in_grace() then
  if is_rerun or takes_over then
    close_tick()
    save({unstarted = ''})
  end
  return yield_to_run_without_tick()
end
if not request.is_asked_for and not request.is_probe and has_started_afresh_since(request.tick) then
  return once_settled(unproven)
end
if is_rerun and is_last_chance_of(stored('open_token')) and not request.is_again then
  return once_settled(give_tick_up)
end
return once_settled(grant)
"""
