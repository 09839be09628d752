"""The Lua that knows since when the state has been whole. Only then does a missing claim prove anything."""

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

-- A lone server with an append-only file comes back with all that it had. A replica may not.
local function is_durable()
  local is_lone = not (request.uses_sentinel or is_cluster() or replica_count() > 0 or was_once_a_replica())
  return is_lone and info('persistence', 'aof_enabled') == '1'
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
"""

KEEPING = """
local function keep_proof()
  if incarnation() == '' then
    return
  end
  -- Ticks are on the hosts' clocks. Redis's covers a host that is behind, and a request that was long on its way.
  local present = request.host_time
  if request.shares_clock then
    present = math.max(present, now)
  end
  save({proof_since = proof_since() or present, proof_server = incarnation(), proof_durable = is_durable()})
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
  return since ~= nil and since < tick * 1000 and not may_be_pushed_out(tick)
end
"""

PREPARE = """
keep_proof()
return answer('prepared', {})
"""
