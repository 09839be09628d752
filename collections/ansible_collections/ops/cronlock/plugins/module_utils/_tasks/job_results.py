"""The dictionaries that cron_guarded_info returns for a line, and that cronctl prints as JSON."""

from __future__ import annotations

import hmac
import os
import time

from .._core import history
from .._core.job import Job
from .._core.options import LATER_OPTIONS
from .._core.secrets import HIDDEN
from .._crontab.table import Row
from .._crontab.variables import may_be_secret, variables_of_job
from .._host import outputs
from .._host.caller import is_fleet_job
from .._host.fleet import RedisAnswer
from .._host.probe import Holder
from .._refusal import Failure
from .report import JobReport, LinePlan
from .results import Result, job_result, kind_of, line_result


def output_result(kept: outputs.KeptOutput | None) -> Result | None:
    if kept is None:
        return None
    return {
        "outcome": kept.run.outcome,
        "exit_code": kept.run.exit_code,
        "ended": _iso(kept.run.ended),
        "host": kept.run.host,
        "text": kept.text,
        "cut": kept.is_cut,
    }


def report_result(job: JobReport, history_length: int, salt: str = "") -> Result:
    row = job.plan.row
    newest_runs = list(reversed(job.runs))[: max(history_length, 0)]
    result = {
        **job_result(row),
        **_plan_result(job.plan),
        "kind": kind_of(row),
        "job_set": row.entry.job_set if row.entry else "",
        "state": job.status.state,
        "state_reason": job.status.reason,
        **_options_result(job.facts.job),
        "chdir": job.facts.job.chdir,
        "variables": _variables_result(row, salt),
        "running": job.holder is not None,
        "holder": _holder_result(job.holder) if job.holder else None,
        "skips": job.skips,
        "stuck": job.is_stuck,
        "last_run": _run_result(job.last_run) if job.last_run else None,
        "last_success": _iso(job.last_success.ended) if job.last_success else None,
        "history": [_run_result(run) for run in newest_runs],
    }
    if is_fleet_job(row):
        result.update(_redis_result(job.redis))
    return result


def _variables_result(row: Row, salt: str) -> Result:
    """With a salt, a secret has a fingerprint, by which hosts that were given the same salt can be compared."""
    variables = variables_of_job(row)
    for name, value in variables.items():
        if may_be_secret(name, value):
            fingerprint = hmac.new(salt.encode(), os.fsencode(value), "sha256").hexdigest()[:8]
            variables[name] = f"{HIDDEN} {fingerprint}" if salt else HIDDEN
    return variables


def _options_result(job: Job) -> Result:
    """`timezone` is the zone in force, so the option of that name needs another."""
    options = {option.name: getattr(job, option.name) for option in LATER_OPTIONS if option.in_yaml}
    options["own_timezone"] = options.pop("timezone")
    options["ping"] = job.ping
    return options


def unguarded_result(plan: LinePlan) -> Result:
    row = plan.row
    uses_flock = bool(row.calls) and row.calls[0].guard == "flock"
    return {"name": row.name, **line_result(row), **_plan_result(plan), "uses_flock": uses_flock}


def _plan_result(plan: LinePlan) -> Result:
    return {
        "command": plan.command,
        "enabled": plan.is_enabled,
        "paused": plan.row.is_paused,
        "pauses": [{"reason": pause.shown_reason, "since": _iso(pause.since)} for pause in plan.row.pauses],
        "next_run": _iso(plan.next_run),
        "timezone": plan.zone.name,
        "utc_offsets": list(plan.zone.utc_offsets),
    }


def _holder_result(holder: Holder) -> Result:
    return {"pid": holder.pid, "host": holder.host, "command": holder.command, "age": holder.age}


def _redis_result(answer: RedisAnswer | None) -> Result:
    blank = {"redis": "", "redis_server": "", "redis_error": "", "last_tick": None}
    if answer is None:
        return blank
    status = answer.status
    if isinstance(status, Failure):
        return {**blank, "redis": answer.redis, "redis_error": status.reason}
    return {**blank, "redis": answer.redis, "redis_server": status.server, "last_tick": _iso(status.last_tick)}


def _run_result(run: history.Run) -> Result:
    return {
        "outcome": run.outcome,
        "exit_code": run.exit_code,
        "started": _iso(run.started),
        "ended": _iso(run.ended),
        "duration": round(max(run.ended - run.started, 0), 3),
        "host": run.host,
        "count": run.count,
        "attempts": run.attempts,
        "note": run.note,
    }


def _iso(epoch: float | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch)) if epoch else None
