"""The steps of cron_guarded_control."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._crontab.table import Row, Table, cron_file_place, rows_in
from .._host import users
from .._host.control import Streams
from .._host.cron.tables import Crontabs
from .._model.ledger import WAITING
from .._model.options import YEAR, Duration
from .._model.problems import Refusal, first_few, shown
from .._model.status import tick_to_dict
from .._model.text import printable
from .._plan.apply import values
from .pause import JobChoice, pause, resume, tables_left_out, wait_for_runs, why_wait_failed
from .results import Params, Result, job_result
from .run import Runner, TickIsTaken
from .stop import stop, stop_removed

_WAYS_TO_CHOOSE = ("name", "names", "job_set", "all")
_ACTIONS_THAT_TAKE = {
    "names": ("pause", "resume"),
    "job_set": ("pause", "resume"),
    "all": ("pause", "resume"),
    "reason": ("pause", "resume"),
    "wait": ("pause",),
    "scope": ("pause", "resume"),
    "missed": ("run",),
    "tick": ("run",),
    "again": ("run",),
    "since": ("backfill",),
    "until": ("backfill",),
    "failed": ("backfill",),
    "force": ("stop",),
}


def control(params: Params, check_mode: bool) -> Result:
    action = params["action"]
    _check_options(params, action)
    choice = _choice_in(params)
    if action in ("pause", "resume"):
        return _pause_or_resume(choice, params, check_mode)
    crontabs = Crontabs()
    tables = crontabs.read_all(map(cron_file_place, params["cron_files"]))
    rows = choice.among(rows_in(tables))
    done: Result = {"changed": False}
    try:
        if action == "stop":
            done = _stop(choice, rows, tables, params["force"], check_mode)
        elif rows:
            done = _run(rows, tables, params, check_mode)
    except Refusal as refusal:
        done.update(failed=True, msg=str(refusal))
        if isinstance(refusal, TickIsTaken):
            done["waiting_tick" if refusal.tick.outcome == WAITING else "tick"] = refusal.tick.tick
    return {**_found(choice, rows), **done, "warnings": tables_left_out(crontabs) + done.get("warnings", [])}


def _check_options(params: Params, action: str) -> None:
    for option, actions in _ACTIONS_THAT_TAKE.items():
        if _is_given(params[option]) and action not in actions:
            raise Refusal(f"{option} is for action: {' or '.join(actions)}, not {action}: remove it")
    if params["missed"] and _is_given(params["tick"]):
        raise Refusal("missed and tick each choose the tick: keep one")
    if params["again"] and not _is_given(params["tick"]):
        raise Refusal("again needs to know which tick: set tick")
    if action == "backfill" and not _is_given(params["since"]):
        raise Refusal("a backfill needs to know where to begin: set since")


def _is_given(value: object) -> bool:
    return value is not None and value is not False


def _choice_in(params: Params) -> JobChoice:
    ways = [way for way in _WAYS_TO_CHOOSE if _is_given(params[way])]
    if not ways:
        raise Refusal("no job is chosen: set name, names, job_set or all: true")
    if len(ways) > 1:
        raise Refusal(f"{' and '.join(ways)} each choose the jobs: keep one")
    names = [params["name"]] if ways == ["name"] else params["names"] or []
    job_set = params["job_set"].strip() if ways == ["job_set"] else None
    # Without root, other users' jobs in /etc/cron.d are no more among `all` than those in their own crontabs.
    own_user = users.current_user() if params["all"] and not users.is_root() else None
    user = params["user"] or own_user
    return JobChoice([name.strip() for name in names], job_set, params["all"], user, params["scope"] == "fleet")


def _pause_or_resume(choice: JobChoice, params: Params, check_mode: bool) -> Result:
    seconds = None if params["wait"] is None else values.of_kind("wait", params["wait"], Duration(0, YEAR))
    act = pause if params["action"] == "pause" else resume
    outcome = act(choice, params["reason"], params["cron_files"], check_mode)
    result = _found(choice, outcome.rows)
    is_changed = bool(outcome.changes) or any(outcome.fleet.changed.values())
    result.update(changed=is_changed, changes=outcome.changes, warnings=outcome.warnings)
    if params["action"] == "resume":
        result["catching_up"] = [{"name": row.name, "tick": tick} for row, tick in outcome.catching_up.items()]
    if choice.is_for_fleet:
        result["fleet"] = [row.name for row in outcome.fleet.changed]
    if outcome.failures:
        return {**result, "failed": True, "msg": "\n".join(first_few(outcome.failures, "jobs"))}
    if seconds is None or check_mode:
        return result
    unfinished = wait_for_runs(outcome.rows, outcome.tables, seconds)
    result["unfinished"] = [row.name for row in unfinished]
    if unfinished:
        result.update(failed=True, msg=str(why_wait_failed(unfinished, seconds)))
    return result


def _stop(choice: JobChoice, rows: Sequence[Row], tables: Sequence[Table], force: bool, check_mode: bool) -> Result:
    stopped = stop(rows, tables, force, check_mode) if rows else stop_removed(choice.names[0], choice.user, check_mode)
    if not rows and not stopped.pids:
        return {"changed": False}
    elsewhere = {"freed_from": stopped.freed_from, "running_on": stopped.running_on}
    return {
        "changed": bool(stopped.pids or stopped.freed_from),
        "stopped": stopped.pids,
        "warnings": stopped.warnings,
        **{name: host for name, host in elsewhere.items() if host},
    }


def _run(rows: Sequence[Row], tables: Sequence[Table], params: Params, check_mode: bool) -> Result:
    output = bytearray()
    errors = bytearray()
    runner = Runner(rows, tables, Streams(output.extend, errors.extend, lambda remark: None), check_mode)
    if params["action"] == "backfill":
        outcome = runner.backfill(params["since"], params["until"], params["failed"])
    elif _is_given(params["tick"]):
        outcome = runner.run_tick(params["tick"], params["again"])
    else:
        outcome = runner.run_missed() if params["missed"] else runner.run_without_tick()
    ticks = [{**tick_to_dict(tick), "local_time": runner.time_of(tick)} for tick in outcome.ticks]
    result: Result = {"ticks": ticks, "warnings": outcome.warnings}
    if check_mode:
        return {**result, "changed": bool(ticks) or params["action"] == "run"}
    stderr = errors.decode(errors="replace").strip()
    ending = f"exited with {outcome.exit_code}" if outcome.has_started else "did not run"
    message = f"{outcome.failure or f'job {shown(rows[0].name)} {ending}'} on {os.uname().nodename}"
    if outcome.exit_code and stderr:
        message += f": {printable(stderr.splitlines()[-1])}"
    result.update(changed=outcome.has_started, failed=outcome.exit_code != 0, rc=outcome.exit_code, msg=message)
    return {**result, "stdout": output.decode(errors="replace"), "stderr": stderr}


def _found(choice: JobChoice, rows: Sequence[Row]) -> Result:
    return {"jobs": [job_result(row) for row in rows], "unmatched": choice.unmatched(rows)}
