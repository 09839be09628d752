"""A host and its jobs, as cron_guarded_info describes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._model.problems import Problem
from ...module_utils._model.status import JobStatus
from .._registered import Json, registered_results, why_unanswered


@dataclass(frozen=True)
class ClockOffset:
    """How many seconds a host's clock is ahead of the controller's. A slow connection widens the range."""

    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Host:
    name: str  # As the inventory names it.
    clock_offset: ClockOffset | None
    guarded: Sequence[JobStatus]
    unguarded: Sequence[JobStatus]
    problems: Sequence[Problem] | None  # None if it was not asked to verify its crontabs.
    as_returned: Json

    @property
    def jobs(self) -> list[JobStatus]:
        return [*self.guarded, *self.unguarded]

    @property
    def jobs_worst_first(self) -> list[JobStatus]:
        return sorted(self.jobs, key=lambda job: job.state.rank)


# By the host's name in the inventory. A failure says why the host did not answer.
Answers = Mapping[str, Host | Problem]


def registered_answers(task_vars: Mapping[str, Any], variable: str) -> Answers:
    return read_answers(registered_results(task_vars, variable))


def read_answers(results: Mapping[str, Json]) -> Answers:
    return {host: why_unanswered(result) or _answer(host, result) for host, result in results.items()}


def _answer(host: str, result: Json) -> Host:
    about = result["host"]
    return Host(
        name=host,
        clock_offset=ClockOffset(*about["clock_offset"]) if "clock_offset" in about else None,
        guarded=[JobStatus.from_dict(job, host) for job in result["jobs"]],
        unguarded=[JobStatus.from_dict(job, host) for job in result["unguarded"]],
        problems=[_problem(problem) for problem in result["problems"]] if "problems" in result else None,
        as_returned=result,
    )


def _problem(problem: Json) -> Problem:
    return Problem(problem["message"], kind=problem["kind"], severity=problem["severity"])
