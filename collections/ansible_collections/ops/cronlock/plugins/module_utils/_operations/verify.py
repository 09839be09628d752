"""The steps of cron_guarded_verify."""

from __future__ import annotations

import time
from typing import NamedTuple

from .._crontab.table import Place, Table, cron_file_place, rows_in
from .._host.cron.tables import Crontabs
from .._host.inspect.disk import Scripts
from .._host.inspect.observations import observe
from .._host.inspect.probe import Probe
from .._model.problems import ERROR, WARNING, Problem, first_few
from .._plan.adopt.harms import problems_of_guarding
from .._plan.checks.following import Following
from .._plan.checks.tables import find_problems
from .._store.zones import timeline_for_ever
from .results import Params, Result


class Verification(NamedTuple):
    problems: list[Problem]  # Errors first.
    guarded_jobs: int

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == ERROR]

    def to_dict(self) -> Result:
        return {
            "failed": bool(self.errors),
            "msg": "\n".join(first_few(self.errors, "errors")) or f"no errors in {self.guarded_jobs} guarded jobs",
            "problems": [problem.to_dict() for problem in self.problems],
            "warnings": [problem.message for problem in self.problems if problem.severity == WARNING],
        }


def verify(params: Params, check_mode: bool) -> Result:
    places = [cron_file_place(name) for name in params["cron_files"]]
    return {"changed": False, **verdict(Crontabs(), places).to_dict()}


def verdict(crontabs: Crontabs, places: list[Place]) -> Verification:
    tables = crontabs.read_all(places)
    guarded = [row for row in rows_in(tables) if row.locks and row.is_enabled]
    return Verification(problems_of(crontabs, tables, Probe()), len(guarded))


def problems_of(crontabs: Crontabs, tables: list[Table], probe: Probe) -> list[Problem]:
    problems = list(find_problems(tables, observe(crontabs, tables, probe)))
    problems += (Problem(message, kind="unreadable") for message in crontabs.unreadable)
    problems += problems_of_guarding(rows_in(tables), Scripts())
    following = Following(rows_in(tables))
    problems += following.problems(
        [row for row in following.followers if row.is_enabled], timeline_for_ever, time.time()
    )
    unknown_cron = crontabs.program.why_unknown()
    if unknown_cron:
        problems.append(unknown_cron.found(ERROR, "unknown_cron"))
    elif crontabs.daemon.is_running is None:
        problems.append(Problem("whether cron is running cannot be seen", "that takes root here", kind="unreadable"))
    elif not crontabs.daemon.is_running:
        problems.append(Problem("cron is not running, so no job starts", "start it", kind="cron_not_running"))
    return sorted(problems, key=lambda problem: problem.severity != ERROR)
