"""The steps of cron_guarded_info."""

from __future__ import annotations

import os
import time
from dataclasses import asdict
from datetime import datetime, timezone
from functools import lru_cache

from .._crontab.adopted import identity
from .._crontab.entry import SOLO
from .._crontab.faults import faults_of, schedule_of, why_dropped
from .._crontab.secrets import redacted
from .._crontab.table import PAUSED, Row, cron_file_path
from .._guard import history, ticks
from .._host import fleet, records, users
from .._host.activity import Activity
from .._host.crontabs import Crontabs
from .results import Params, Result, job_result, line_result
from .verify import problems_of

_HALF_YEAR = 183 * 86400


def info(params: Params, check_mode: bool) -> Result:
    began = time.time()
    crontabs, activity = Crontabs(), Activity()
    tables = crontabs.read_all((cron_file_path(name), "") for name in params["cron_files"])
    dropped = {table.path: why_dropped(table, list(faults_of(table, users.user_exists))) for table in tables}
    rows = [row for table in tables if not table.is_stray for row in table.rows if row.entry or not row.off]
    rows = [row for row in rows if params["name"] in (None, row.name)]
    guarded = [row for row in rows if row.locks]
    statuses = fleet.statuses(guarded) if params["ask_redis"] else {}
    result: Result = {
        "changed": False,
        "jobs": [
            {
                **job_result(row),
                **_plan_of(row, dropped, began),
                **_state_of(row, statuses.get(row, {}), activity, params["history"]),
            }
            for row in guarded
        ],
        "unguarded": [
            {
                "name": row.name,
                **line_result(row),
                **_plan_of(row, dropped, began),
                "uses_flock": bool(row.calls) and row.calls[0].guard == "flock",
            }
            for row in rows
            if not row.locks
        ],
    }
    if params["verify"]:
        result["problems"] = [asdict(problem) for problem in problems_of(crontabs, tables, activity)]
    else:
        result["warnings"] = crontabs.unreadable
    return {
        **result,
        "host": {"name": os.uname().nodename, "cron": crontabs.dialect.name, "clock": [began, time.time()]},
    }


def _plan_of(row: Row, dropped: dict[str, str], now: float) -> Result:
    is_enabled = not row.off and not dropped[row.table.path]
    return {
        "command": redacted(identity(row)[1]),
        "enabled": is_enabled,
        "paused": row.off == PAUSED,
        "next_run": _next_run(row.schedule, row.zone, now) if is_enabled else None,
        **_zone(row.zone, now),
    }


@lru_cache(maxsize=None)
def _next_run(text: str, zone: str, now: float) -> str | None:
    schedule = schedule_of(text)
    return _iso(ticks.next_tick(schedule, now, ticks.cron_zone(zone))) if schedule else None


@lru_cache(maxsize=None)
def _zone(name: str, now: float) -> Result:
    offset_at = ticks.cron_zone(name)
    known_as = name or os.path.realpath("/etc/localtime").partition("zoneinfo/")[2] or time.tzname[0]
    return {"timezone": known_as, "utc_offsets": [offset_at(int(now)), offset_at(int(now) + _HALF_YEAR)]}


def _state_of(row: Row, status: Result, activity: Activity, history_length: int) -> Result:
    runs = records.local_history(row)
    if row.locks[0].guard == SOLO:
        holder, skips, more = _solo_holder(row, activity), history.skips_in_a_row(runs), {}
    else:
        holder, skips = status.get("holder") or None, status.get("skips", 0)
        holder = holder and {name: holder[name] for name in ("pid", "host", "command", "age")}
        if status.get("state") == "original":
            holder = {"pid": None, "host": None, "command": "the original cronlock", "age": None}
        more = {
            "redis": status.get("redis", ""),
            "redis_server": status.get("server", ""),
            "redis_error": status.get("error", ""),
            "last_tick": _iso(status.get("last_tick")),
        }
        runs = _fleet_history(status, runs)
    if holder:
        holder["command"] = redacted(holder["command"])
    success = history.latest(runs, (history.RAN,))
    notable = history.latest(runs, (*history.STARTED_THE_JOB, history.PORT_TAKEN, history.REDIS_DOWN))
    return {
        "kind": "hand_written" if row.entry is None else "adopted" if row.entry.adopted else "managed",
        "job_set": row.entry.job_set if row.entry else "",
        "running": holder is not None,
        "holder": holder,
        "skips": skips,
        "stuck": holder is not None and row.is_stuck_after(skips),
        "last_run": _run_result(notable) if notable else None,
        "last_success": _iso(success.ended) if success else None,
        "history": [_run_result(run) for run in runs[::-1][: max(history_length, 0)]],
        **more,
    }


def _fleet_history(status: Result, local: list[history.Run]) -> list[history.Run]:
    """What Redis knows of the whole fleet, and what only this host knows: why it did not run the job."""
    if "history" not in status:
        return local
    shared = history.parse(status["history"])
    if not history.latest(shared, (history.RAN,)):
        shared = history.parse(status["success"]) + shared
    unshared = [
        run
        for run in local
        if run.outcome == history.REDIS_DOWN or (run.outcome, run.exit_code) == (history.FAILED, 201)
    ]
    return sorted(shared + unshared, key=lambda run: run.ended) if shared else local


def _solo_holder(row: Row, activity: Activity) -> Result | None:
    port = int(row.locks[0].id)
    holder = activity.holder_of(row.user, port) if activity.is_listened_on(row.user, port) else None
    if holder is None or (holder.members and not holder.is_solo):
        return None
    first = holder.members[0] if holder.members else None
    return {
        "pid": first and first.pid,
        "host": os.uname().nodename,
        "command": holder.command() if first else "",
        "age": first and round(first.age(), 1),
    }


def _run_result(run: history.Run) -> Result:
    return {
        "outcome": run.outcome,
        "exit_code": run.exit_code,
        "started": _iso(run.started),
        "ended": _iso(run.ended),
        "duration": round(max(run.ended - run.started, 0), 3),
        "host": run.host,
        "count": run.count,
    }


def _iso(epoch: float | None) -> str | None:
    return datetime.fromtimestamp(int(epoch), timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ") if epoch else None
