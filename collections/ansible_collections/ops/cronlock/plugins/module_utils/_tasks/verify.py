"""The steps of cron_guarded_verify."""

from __future__ import annotations

from dataclasses import asdict

from .._crontab.table import Place, Table, cron_file_place, rows_in
from .._host.crontabs import Crontabs
from .._host.observations import observe
from .._host.probe import Probe
from .._host.scripts import Scripts
from .._plan.checks import find_problems
from .._plan.harms import problems_of_guarding
from .._plan.problems import ERROR, WARNING, Problem
from .results import Params, Result

_MOST_IN_MESSAGE = 10


def verify(params: Params, check_mode: bool) -> Result:
    return {"changed": False, **verdict(Crontabs(), [cron_file_place(name) for name in params["cron_files"]])}


def verdict(crontabs: Crontabs, places: list[Place]) -> Result:
    tables = crontabs.read_all(places)
    problems = problems_of(crontabs, tables, Probe())
    errors = [problem.message for problem in problems if problem.severity == ERROR]
    guarded = [row for row in rows_in(tables) if row.locks and row.is_enabled]
    return {
        "failed": bool(errors),
        "msg": _listed(errors) if errors else f"no errors in {len(guarded)} guarded jobs",
        "problems": [asdict(problem) for problem in problems],
        "warnings": [problem.message for problem in problems if problem.severity == WARNING],
    }


def problems_of(crontabs: Crontabs, tables: list[Table], probe: Probe) -> list[Problem]:
    problems = list(find_problems(tables, observe(crontabs, tables, probe)))
    problems += (Problem(WARNING, "unreadable", message) for message in crontabs.unreadable)
    problems += problems_of_guarding(rows_in(tables), Scripts())
    unknown_cron = crontabs.program.why_unknown()
    if unknown_cron:
        problems.append(Problem(ERROR, "unknown_cron", unknown_cron.reason))
    elif crontabs.daemon.is_running is None:
        problems.append(Problem(WARNING, "unreadable", "whether cron is running cannot be seen: that takes root here"))
    elif not crontabs.daemon.is_running:
        problems.append(Problem(WARNING, "cron_not_running", "cron is not running, so no job starts: start it"))
    return sorted(problems, key=lambda problem: problem.severity != ERROR)


def _listed(errors: list[str]) -> str:
    lines = errors[:_MOST_IN_MESSAGE]
    if len(errors) > _MOST_IN_MESSAGE:
        lines.append(f"and {len(errors) - _MOST_IN_MESSAGE} more errors")
    return "\n".join(lines)
