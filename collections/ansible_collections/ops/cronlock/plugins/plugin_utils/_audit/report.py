"""The audit as data. The JSON file, the table and the page are drawn from it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._model.problems import ERROR, Problem, Severity
from ...module_utils._model.status import JobStatus
from .._registered import Json
from .compare import compare_clocks, compare_copies, merge_own_problems, paused_jobs, single_host, troubles_of
from .fleet_jobs import FleetJob, find_fleet_jobs
from .hosts import Answers, Host
from .inventory import NOT_APPLIED, Listings, compare_with_inventory, is_listed_for_several
from .prospects import FleetForecast, SameCommand, candidates_among, forecast_of

FORMAT = 1
_URGENT_KINDS = ("unreachable", "redis_down", "lost", "missed", NOT_APPLIED, "cron_not_running", "stuck", "failing")


@dataclass(frozen=True)
class Report:
    time: int
    hosts: Sequence[Host]
    unreachable: Mapping[str, Problem]
    fleet_jobs: Sequence[FleetJob]
    problems: Sequence[Problem]  # Errors first, and in each severity, work that is not being done.
    forecast: FleetForecast | None
    candidates: Sequence[SameCommand]

    @property
    def generated(self) -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.time))

    def count(self, severity: Severity) -> int:
        return sum(problem.severity == severity for problem in self.problems)


def build(answers: Answers, now: float, max_skew: float, listings: Listings | None = None) -> Report:
    listings = listings or {}
    hosts = [answer for answer in answers.values() if isinstance(answer, Host)]
    unreachable = {name: answer for name, answer in answers.items() if isinstance(answer, Problem)}
    fleet_jobs = find_fleet_jobs(hosts)

    problems = []
    for name, failure in unreachable.items():
        problems.append(
            Problem(f"{name} could not be audited: {failure}", kind="unreachable", severity=ERROR, hosts=(name,))
        )
    for job in fleet_jobs:
        problems += troubles_of(job, hosts)
        problems += compare_copies(job)
        if not is_listed_for_several(job.label, listings):  # Else the hosts that lack it are the problem.
            problems += single_host(job, hosts)
    problems += compare_with_inventory(hosts, listings)
    problems += compare_clocks(hosts, max_skew)
    problems += merge_own_problems(hosts)
    problems += paused_jobs(hosts, now)
    problems.sort(key=lambda problem: (problem.severity != ERROR, problem.kind not in _URGENT_KINDS))
    candidates = candidates_among(hosts, fleet_jobs)
    return Report(int(now), hosts, unreachable, fleet_jobs, problems, forecast_of(hosts), candidates)


def as_json(report: Report) -> Json:
    return {
        "format": FORMAT,
        "time": report.time,
        "generated": report.generated,
        "problems": [problem.to_dict() for problem in report.problems],
        "unreachable": {name: failure.message for name, failure in report.unreachable.items()},
        "candidates": [_candidate_as_json(candidate) for candidate in report.candidates],
        "hosts": {host.name: _host_as_json(host) for host in report.hosts},
    }


def _candidate_as_json(same: SameCommand) -> Json:
    return {"command": same.command, "user": same.user, "schedules": same.schedules, "hosts": same.hosts}


def _host_as_json(host: Host) -> Json:
    def with_states(name: str, jobs: Sequence[JobStatus]) -> list[Json]:
        pairs = zip(host.as_returned[name], jobs, strict=True)
        return [{**returned, "state": job.state.in_audit} for returned, job in pairs]

    jobs = with_states("jobs", host.guarded)
    return {**host.as_returned["host"], "jobs": jobs, "unguarded": with_states("unguarded", host.unguarded)}
