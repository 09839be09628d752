"""The Lua steps that change the lock and the state, and that several scripts share."""

from __future__ import annotations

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
local MOST_TICKS = 1000

local function is_claimed(tick)
  if tick == '' then
    return false
  end
  return (' ' .. stored('ticks')):find(' ' .. tick .. ' ', 1, true) ~= nil
end

local function claim_tick()
  if request.tick == '' or is_claimed(request.tick) then
    return
  end
  local ticks = stored('ticks') .. request.tick .. ' '
  local count = select(2, ticks:gsub(' ', ' '))
  if count > MOST_TICKS then
    local end_of_oldest = ticks:find(' ')
    ticks = ticks:sub(end_of_oldest + 1)
  end
  save({ticks = ticks, last_tick = request.tick})
end
"""

HISTORY = r"""
local MOST_RECORDS = 50
local MOST_JOBS = 50

local function line_of(entry, who)
  local line = string.format('outcome=%s\texit_code=%d\tstarted=%.3f\tended=%.3f\thost=%s\tcount=%d',
    entry.outcome, entry.exit_code, entry.started / 1000, now / 1000, who.host, entry.count or 1)
  if entry.attempts and entry.attempts > 1 then
    line = line .. '\tattempts=' .. entry.attempts
  end
  if entry.note and entry.note ~= '' then
    line = line .. '\tnote=' .. entry.note
  end
  if who.name and who.name ~= '' then
    line = line .. '\tjob=' .. who.name
  end
  return line .. '\n'
end

local function keep_success(line)
  local job = line:match('\tjob=.*')
  local lines = {}
  for earlier in stored('successes'):gmatch('[^\n]*\n') do
    if earlier:match('\tjob=.*') ~= job then
      table.insert(lines, earlier)
    end
  end
  table.insert(lines, line)
  save({success = line, successes = table.concat(lines, '', math.max(#lines - MOST_JOBS + 1, 1))})
end

local function record(entry)
  local line = line_of(entry, cjson.decode(entry.holder))
  local lines = {}
  for earlier in stored('history'):gmatch('[^\n]*\n') do
    table.insert(lines, earlier)
  end
  -- Skips in a row share one record, so that they do not push the runs out.
  if entry.count and entry.count > 1 and #lines > 0 and lines[#lines]:find('^outcome=skipped') then
    table.remove(lines)
  end
  table.insert(lines, line)
  local first_kept = math.max(#lines - MOST_RECORDS + 1, 1)
  save({history = table.concat(lines, '', first_kept)})
  if entry.outcome == 'ran' then
    keep_success(line)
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
