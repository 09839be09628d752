"""The Lua that keeps the records: a short history for the key, and a ledger for each job that has it."""

from __future__ import annotations

# A ledger's runs lie on a ring of pages, as an append-only file grows by a whole field at each change.
READING = r"""
local LINES_ON_PAGE = 50
local PAGES = 23

local function line_of(entry, who)
  local line = string.format('outcome=%s\texit_code=%d\tstarted=%.3f\tended=%.3f\thost=%s\tcount=%d',
    entry.outcome, entry.exit_code, entry.started / 1000, now / 1000, who.host, entry.count or 1)
  local function add(name, value)
    if value and value ~= '' then
      line = line .. '\t' .. name .. '=' .. value
    end
  end
  add('tick', entry.kind == 'now' and '0' or entry.tick)
  add('period', not entry.is_unstarted and who.period)
  add('past', who.is_past and '1')
  add('cause', entry.cause)
  add('attempts', entry.attempts and entry.attempts > 1 and entry.attempts)
  add('note', entry.note)
  add('job', who.name)
  return line .. '\n'
end

local function field_of_page(ledger, page)
  return 'runs:' .. ledger .. ':' .. page % PAGES
end

-- Iterates over a ledger's pages, newest first.
local function pages_of(ledger)
  local page = stored_number('page:' .. ledger) + 1
  local oldest = math.max(page - PAGES, 0)
  return function()
    page = page - 1
    return page >= oldest and stored(field_of_page(ledger, page)) or nil
  end
end

local function has_started(line)
  local outcome = line:match('^outcome=([%w_]+)')
  return outcome ~= 'skipped' and outcome ~= 'missed' and outcome ~= 'superseded' and outcome ~= 'waited'
end
"""

WRITING = r"""
local MOST_RECORDS = 50
local MOST_JOBS = 50
local MOST_SPANS = 50

local function former_names(who)
  return (type(who.formerly) == 'string' and who.formerly or ''):gmatch('[^\n]+')
end

local function was_named(who, name)
  for former in former_names(who) do
    if former == name then
      return true
    end
  end
  return false
end

local function begin_ledger(who)
  local ledger = tostring(stored_number('last_ledger') + 1)
  local earlier = {}
  for _, line in ipairs(lines_in(stored('history'))) do
    local job = line:match('\tjob=([^\n]*)')
    if who.ledger == '' or job == nil or job == who.name or was_named(who, job) then
      table.insert(earlier, line)
    end
  end
  save({last_ledger = ledger, [field_of_page(ledger, 0)] = table.concat(earlier)})
  return ledger
end

local function name_ledger(ledger, name)
  if not ledger_named(name) then
    save({ledgers = stored('ledgers') .. ledger .. '\t' .. name .. '\n'})
  end
end

-- nil for a group's lock, and for a run under a guard of format 2.
local function ledger_of(who)
  if type(who.ledger) ~= 'string' then
    return nil
  end
  local ledger = ledger_named(who.ledger)
  if not ledger then
    for name in former_names(who) do
      ledger = ledger or ledger_named(name)
    end
    ledger = ledger or begin_ledger(who)
    name_ledger(ledger, who.ledger)
    -- A host that the new name has yet to reach must not begin a ledger of its own.
    for name in former_names(who) do
      name_ledger(ledger, name)
    end
  end
  return ledger
end

local function is_wait_for(line, earlier)
  local is_same_tick = earlier:match('\ttick=%d+') == line:match('\ttick=%d+')
  local is_same_job = earlier:match('\tjob=.*') == line:match('\tjob=.*')
  return earlier:find('^outcome=waited') and has_started(line) and is_same_tick and is_same_job
end

-- Skips in a row share one record, and a run takes the place of its wait, so that neither pushes the runs out.
local function extended(text, line, entry)
  local lines = lines_in(text)
  local last = lines[#lines] or ''
  if (entry.count or 1) > 1 and last:find('^outcome=skipped') and last:match('\tjob=.*') == line:match('\tjob=.*') then
    line = line:gsub('\tstarted=[%d.]+', last:match('\tstarted=[%d.]+'), 1)
    table.remove(lines)
  end
  while is_wait_for(line, lines[#lines] or '') do
    table.remove(lines)
  end
  table.insert(lines, line)
  return lines
end

local function add_to_ledger(ledger, line, entry)
  local page = stored_number('page:' .. ledger)
  local lines = extended(stored(field_of_page(ledger, page)), line, entry)
  if #lines > LINES_ON_PAGE then
    page = page + 1
    lines = {line}
  end
  save({['page:' .. ledger] = page, [field_of_page(ledger, page)] = table.concat(lines)})
end

local function keep_success(line)
  local job = line:match('\tjob=.*')
  local lines = {}
  for _, earlier in ipairs(lines_in(stored('successes'))) do
    if earlier:match('\tjob=.*') ~= job then
      table.insert(lines, earlier)
    end
  end
  table.insert(lines, line)
  save({success = line, successes = table.concat(lines, '', math.max(#lines - MOST_JOBS + 1, 1))})
end

local function record(entry)
  local who = cjson.decode(entry.holder)
  local line = line_of(entry, who)
  local ledger = ledger_of(who)
  if ledger then
    add_to_ledger(ledger, line, entry)
  end
  local lines = extended(stored('history'), line, entry)
  save({history = table.concat(lines, '', math.max(#lines - MOST_RECORDS + 1, 1))})
  if entry.outcome == 'ran' and not who.is_past then
    keep_success(line)
  end
end

local function record_own(entry)
  entry.holder = request.holder
  entry.tick = request.tick
  entry.kind = request.kind
  record(entry)
end

local function since_of(span)
  return tonumber(span:match('^since=([%d.]+)'))
end

local function is_off(span)
  return span:find('\toff=1\t') ~= nil
end

-- The later edit wins, but a job is not off while the caller has had it all along.
local function note_spans()
  local given = lines_in(request.spans)
  local ledger = #given > 0 and ledger_of(cjson.decode(request.holder))
  if not ledger then
    return
  end
  local before = stored('spans:' .. ledger)
  local spans = lines_in(before)
  local present = given[#given]
  while #spans > 0 and is_off(spans[#spans]) and not is_off(present) and since_of(present) < since_of(spans[#spans]) do
    table.remove(spans)
  end
  for _, span in ipairs(given) do
    local last = spans[#spans]
    if not last or (since_of(span) > since_of(last) and span:match('\t.*') ~= last:match('\t.*')) then
      table.insert(spans, span)
    end
  end
  local after = table.concat(spans, '', math.max(#spans - MOST_SPANS + 1, 1))
  if after ~= before then
    save({['spans:' .. ledger] = after})
  end
end
"""

# The record of the latest run, if that has lost its lease without a word.
LOSS = """
local function has_never_started()
  return run.token ~= '' and stored('unstarted') == run.token and has_proof(stored('tick'))
end

local function has_left_its_claim_unused()
  local was_lost_before = stored('open_token') == run.token and stored_number('open_losses') > 0
  return has_never_started() and not was_lost_before and stored('shares_claim') ~= run.token
end

local function record_of_loss()
  local entry = {outcome = 'lock_lost', exit_code = 201, started = run.since}
  if has_never_started() then
    entry.outcome = 'missed'
    entry.is_unstarted = true
    entry.note = 'its host or its whole guard vanished while it waited for its group'
  end
  entry.holder = stored('holder')
  entry.tick = stored('tick')
  entry.kind = run.kind
  return entry
end
"""

PERIODS = r"""
local function parts_of(mark)
  local parts = {}
  for part in mark:gmatch('[^,]+') do
    table.insert(parts, part)
  end
  return parts
end

local caller = cjson.decode(request.holder)
local own_mark = parts_of(caller.period or '')

local function shares_period(mark)
  local other = parts_of(mark or '')
  local shorter = math.min(#own_mark, #other)
  return shorter > 1 and own_mark[1] ~= other[1] and own_mark[shorter] == other[shorter]
end

local function recorded_rival(ledger)
  local own_times = '\tperiod=' .. own_mark[1] .. ','
  for page in pages_of(ledger) do
    for _, line in ipairs(lines_in(page)) do
      local is_rivals = not line:find(own_times, 1, true) and shares_period(line:match('\tperiod=([^\t\n]*)'))
      local tick = is_rivals and has_started(line) and line:match('\ttick=(%d+)')
      if tick and tick ~= request.tick then
        return tick
      end
    end
  end
  return nil
end

-- A tick of another schedule that has started in the period of the caller's, or may have, and whether that is sure.
local function rival_in_period()
  if #own_mark < 2 or request.is_again then
    return nil
  end
  if request.started_rival > 0 then
    return request.started_rival, true
  end
  local ledger = ledger_of(caller)
  local unstarted_tick = has_never_started() and stored('tick')
  if run.token ~= '' and not unstarted_tick and stored('tick') ~= request.tick then
    local who = cjson.decode(stored('holder'))
    if ledger_named(who.ledger) == ledger and shares_period(who.period) then
      return stored('tick'), true
    end
  end
  local recorded = recorded_rival(ledger)
  if recorded then
    return recorded, true
  end
  -- Guards of format 2 record no period, and Redis may have lost a record.
  for _, tick in ipairs(request.rivals) do
    if is_claimed(tick) and not is_listed('unused', tick) and tick ~= unstarted_tick then
      return tick, true
    end
    if tick * 1000 <= request.host_time and tick * 1000 < (whole_since() or math.huge) then
      return tick, false
    end
  end
  return nil
end

local function has_started_since(seconds)
  if run.token ~= '' and stored('tick') == request.tick and run.since / 1000 > seconds then
    return true
  end
  for page in pages_of(ledger_of(caller)) do
    for _, line in ipairs(lines_in(page)) do
      local is_for_tick = line:match('\ttick=(%d+)') == request.tick
      if is_for_tick and has_started(line) and tonumber(line:match('\tstarted=([%d.]+)')) > seconds then
        return true
      end
    end
  end
  return false
end

local function supersede(rival, is_sure)
  local field = 'superseded:' .. ledger_of(caller)
  if not request.is_asked_for and stored(field) ~= request.tick then
    save({[field] = request.tick})
    local note = 'its period had its run under another schedule or time zone, or may have'
    record_own({outcome = 'superseded', exit_code = 200, started = now, note = note})
  end
  return answer('superseded', {rival = tonumber(rival), is_sure = is_sure})
end

local function callers_spans()
  local ledger = ledger_named(caller.ledger)
  return lines_in(ledger and stored('spans:' .. ledger) or '')
end

-- For a host that is newer than the tick: whether the fleet had the job then, with time left to catch that up.
local function is_owed(tick)
  if not request.is_before_host then
    return true
  end
  local is_owed_so_far = false
  for _, span in ipairs(callers_spans()) do
    if since_of(span) <= tonumber(tick) then
      local is_in_window = (tick + span:match('\tcatch_up=(%d+)')) * 1000 >= request.host_time
      is_owed_so_far = not is_off(span) and span:match('\ttimes=(%w+)') == request.times and is_in_window
    end
  end
  return is_owed_so_far
end

local function present_group()
  local spans = callers_spans()
  return #spans > 0 and spans[#spans]:match('\tgroup=([^\t]*)') or ''
end
"""

SHOWING = r"""
-- Back to one more launch by cron than was asked for, which shows that there are more, and to the last start.
local function last_runs(ledger)
  local newest_first = {}
  local wanted = request.depth + 1
  local has_a_start = false
  for page in pages_of(ledger) do
    local lines = lines_in(page)
    while #lines > 0 and (wanted > 0 or not has_a_start) do
      local line = table.remove(lines)
      table.insert(newest_first, line)
      if not line:find('\tpast=', 1, true) then
        has_a_start = has_a_start or has_started(line)
        wanted = wanted - (line:find('\ttick=0[\t\n]') and 0 or 1)
      end
    end
    if #lines > 0 then
      break
    end
  end
  local runs = {}
  for index = #newest_first, 1, -1 do
    table.insert(runs, newest_first[index])
  end
  return table.concat(runs)
end

local function ledgers()
  local found = {}
  if (request.depth or 0) == 0 then
    return found
  end
  for number, name in stored('ledgers'):gmatch('(%d+)\t([^\n]*)\n') do
    local index = tonumber(number)
    found[index] = found[index] or {
      names = '',
      runs = last_runs(number),
      spans = stored('spans:' .. number),
      pauses = stored('pauses:' .. number),
      closed = stored_number('closed:' .. number),
    }
    found[index].names = found[index].names .. name .. '\n'
  end
  return found
end
"""
