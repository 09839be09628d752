"""The steps of cron_guarded_control."""

from __future__ import annotations

from collections.abc import Sequence

from .._crontab.table import Row, cron_file_place, rows_in
from .._host import users
from .._host.cron.tables import Crontabs
from .._model.options import YEAR, Duration
from .._model.problems import Refusal, first_few
from .._plan.apply import values
from .pause import JobChoice, pause, resume, tables_left_out, wait_for_runs, why_wait_failed
from .results import Params, Result, job_result
from .run import run_by_hand, stop

_WAYS_TO_CHOOSE = ("name", "names", "job_set", "all")
_ACTIONS_THAT_TAKE = {
    "names": ("pause", "resume"),
    "job_set": ("pause", "resume"),
    "all": ("pause", "resume"),
    "reason": ("pause", "resume"),
    "wait": ("pause",),
    "missed": ("run",),
}


def control(params: Params, check_mode: bool) -> Result:
    for option, actions in _ACTIONS_THAT_TAKE.items():
        if _is_given(params[option]) and params["action"] not in actions:
            raise Refusal(f"{option} is for action: {' or '.join(actions)}, not {params['action']}: remove it")
    if params["action"] in ("pause", "resume"):
        return _pause_or_resume(_choice_in(params), params, check_mode)
    return _run_or_stop(_choice_in(params), params, check_mode)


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
    return JobChoice([name.strip() for name in names], job_set, params["all"], params["user"] or own_user)


def _pause_or_resume(choice: JobChoice, params: Params, check_mode: bool) -> Result:
    seconds = None if params["wait"] is None else values.of_kind("wait", params["wait"], Duration(0, YEAR))
    act = pause if params["action"] == "pause" else resume
    outcome = act(choice, params["reason"], params["cron_files"], check_mode)
    result = _found(choice, outcome.rows)
    result.update(changed=bool(outcome.changes), changes=outcome.changes, warnings=outcome.warnings)
    if outcome.out_of_reach:
        return {**result, "failed": True, "msg": "\n".join(first_few(outcome.out_of_reach, "jobs"))}
    if seconds is None or check_mode:
        return result
    unfinished = wait_for_runs(outcome.rows, outcome.tables, seconds)
    result["unfinished"] = [row.name for row in unfinished]
    if unfinished:
        result.update(failed=True, msg=str(why_wait_failed(unfinished, seconds)))
    return result


def _run_or_stop(choice: JobChoice, params: Params, check_mode: bool) -> Result:
    crontabs = Crontabs()
    tables = crontabs.read_all(map(cron_file_place, params["cron_files"]))
    rows = choice.among(rows_in(tables))
    done: Result = {"changed": False}
    if rows and params["action"] == "run":
        done = run_by_hand(rows, tables, params["missed"], check_mode)
    elif rows:
        stopped = stop(rows, tables, check_mode)
        done = {"changed": bool(stopped.pids), "stopped": stopped.pids, "warnings": stopped.warnings}
    return {**_found(choice, rows), **done, "warnings": tables_left_out(crontabs) + done.get("warnings", [])}


def _found(choice: JobChoice, rows: Sequence[Row]) -> Result:
    return {"jobs": [job_result(row) for row in rows], "unmatched": choice.unmatched(rows)}
