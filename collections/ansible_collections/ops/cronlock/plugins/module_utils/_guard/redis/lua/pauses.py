"""The Lua that keeps a job's log of fleet pauses. _model/pauses.py describes the log."""

from __future__ import annotations

LOG = r"""
local MOST_EVENTS = 40
local MOVED = 'moved to another redis'
local SAME_TASK_SECONDS = 600

local function time_of(event)
  return event:match('^at=([%d.]+)')
end

local function subject_of(event)
  return event:match('kind=([%a_]+)\tof=([^\t]*)')
end

-- By their reasons.
local function open_pauses(events)
  local open = {}
  for _, event in ipairs(events) do
    local kind, reason = subject_of(event)
    if kind == 'pause' then
      open[reason] = open[reason] or event
    elseif kind == 'resume' then
      open[reason] = nil
    else
      open = {[MOVED] = open[MOVED]}
    end
  end
  return open
end

local function count_of(open)
  local count = 0
  for _ in pairs(open) do
    count = count + 1
  end
  return count
end

local function is_open_in(open, event)
  return open[select(2, subject_of(event))] == event
end

local function save_pauses(ledger, events)
  local open = open_pauses(events)
  local excess = #events - MOST_EVENTS
  local kept = {}
  local latest = ''
  for _, event in ipairs(events) do
    if is_open_in(open, event) then
      latest = time_of(event)
    elseif excess > 0 then
      excess = excess - 1
      save({['pauses_since:' .. ledger] = time_of(event)})
      event = ''
    end
    table.insert(kept, event)
  end
  save({['pauses:' .. ledger] = table.concat(kept), ['paused:' .. ledger] = latest})
end

local function pause_log()
  local ledger = ledger_named(cjson.decode(request.holder).ledger)
  return ledger and stored('pauses:' .. ledger) or ''
end

-- Take in what the caller remembers and Redis lacks, but nothing as old as what has had to make room.
local function restore_pauses()
  local who = cjson.decode(request.holder)
  local is_renamed = type(who.formerly) == 'string' and who.formerly ~= ''
  local ledger = (request.pauses ~= '' or is_renamed) and ledger_of(who)
  if not ledger or request.pauses == pause_log() then
    return
  end
  local log = pause_log()
  local events = lines_in(log)
  for _, event in ipairs(lines_in(request.pauses)) do
    local is_recent = (tonumber(time_of(event) or '') or 0) > stored_number('pauses_since:' .. ledger)
    if is_recent and subject_of(event) and not log:find(event, 1, true) then
      table.insert(events, event)
    end
  end
  if #table.concat(events) == #log then
    return
  end
  table.sort(events, function(one, other) return tonumber(time_of(one)) < tonumber(time_of(other)) end)
  save_pauses(ledger, events)
  if paused_at() ~= '' and not log:find('at=' .. paused_at(), 1, true) then
    save({['restored:' .. ledger] = paused_at()})
  end
end
"""

# An operator's event comes after all that are known, whatever the clocks say.
CHANGING = r"""
local function add_event()
  local ledger = ledger_of(cjson.decode(request.holder))
  local events = lines_in(pause_log())
  local last = events[#events]
  local last_at = last and tonumber(time_of(last)) or 0
  local open_before = count_of(open_pauses(events))
  local at = math.max(request.host_time / 1000, last_at + 0.001)
  table.insert(events, string.format('at=%.3f\t', at) .. request.event)
  local is_changed = count_of(open_pauses(events)) ~= open_before
  -- A resume that lifts nothing may still beat a pause that only some host remembers. Each host of a play sends it.
  local is_repeat = last and subject_of(last) == subject_of(request.event) and at - last_at < SAME_TASK_SECONDS
  -- Redis may have forgotten an event since the last that it has, which some host will write back.
  local may_have_gap = last_at * 1000 < whole_since()
  if is_changed or may_have_gap or not (subject_of(request.event) == 'pause' or is_repeat) then
    save_pauses(ledger, events)
  end
  if subject_of(request.event) == 'pause' or request.is_new_store then
    save({['restored:' .. ledger] = ''})
  end
  return is_changed
end
"""
