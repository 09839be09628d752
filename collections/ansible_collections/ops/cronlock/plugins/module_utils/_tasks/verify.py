"""The steps of cron_guarded_verify."""

from __future__ import annotations

from dataclasses import asdict

from .._crontab.table import Table, cron_file_path
from .._host import users
from .._host.activity import Activity
from .._host.crontabs import Crontabs
from .._host.observations import HostObservations
from .._plan.checks import ERROR, WARNING, Problem, find_problems
from .results import Params, Result

_MOST_IN_MESSAGE = 10


def verify(params: Params, check_mode: bool) -> Result:
    return {"changed": False, **verdict(Crontabs(), [(cron_file_path(name), "") for name in params["cron_files"]])}


def verdict(crontabs: Crontabs, places: list[tuple[str, str]]) -> Result:
    tables = crontabs.read_all(places)
    problems = problems_of(crontabs, tables, Activity())
    errors = [problem.message for problem in problems if problem.severity == ERROR]
    more = f"\nand {len(errors) - _MOST_IN_MESSAGE} more errors" if len(errors) > _MOST_IN_MESSAGE else ""
    guarded = sum(1 for table in tables if not table.is_stray for row in table.rows if row.locks and not row.off)
    return {
        "failed": bool(errors),
        "msg": "\n".join(errors[:_MOST_IN_MESSAGE]) + more or f"no errors in {guarded} guarded jobs",
        "problems": [asdict(problem) for problem in problems],
        "warnings": [problem.message for problem in problems if problem.severity == WARNING],
    }


def problems_of(crontabs: Crontabs, tables: list[Table], activity: Activity) -> list[Problem]:
    observations = HostObservations([row for table in tables for row in table.rows], activity)
    problems = list(find_problems(tables, users.user_exists, observations))
    problems += (Problem(WARNING, "unreadable", message) for message in crontabs.unreadable)
    if not activity.cron_is_running():
        problems.append(Problem(WARNING, "cron_not_running", "cron is not running, so no job starts: start it"))
    return sorted(problems, key=lambda problem: problem.severity != ERROR)
