"""A host's lines, as much of them as a rollout compares. cronlock_lines_info and cron_guarded_info both return it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._core.job import CRONLOCK
from ...module_utils._refusal import Failure
from .answers import why_unanswered
from .hosts import Json, Kind


@dataclass(frozen=True)
class Line:
    name: str
    user: str
    command: str
    file: str
    number: int
    schedule: str
    is_enabled: bool
    is_under_cronlock: bool
    kind: Kind | None  # None if it has no guard.
    entry: str  # The whole line, if it has a guard.


@dataclass(frozen=True)
class HostLines:
    own_name: str
    cron: str
    lines: list[Line]


# By the host's name in the inventory. A failure says why the host did not answer.
FleetLines = Mapping[str, HostLines | Failure]


def read_lines(results: Mapping[str, Json]) -> FleetLines:
    return {host: why_unanswered(result) or _host_lines(result) for host, result in results.items()}


def _host_lines(result: Json) -> HostLines:
    lines = [_line(job) for job in [*result["unguarded"], *result["jobs"]]]
    return HostLines(result["host"]["name"], result["host"]["cron"], lines)


def _line(job: Json) -> Line:
    return Line(
        name=job["name"],
        user=job["user"],
        command=job["command"],
        file=job["file"],
        number=job["line"],
        schedule=job["schedule"],
        is_enabled=job["enabled"],
        is_under_cronlock=job.get("guard") == CRONLOCK,
        kind=Kind(job["kind"]) if "kind" in job else None,
        entry=job.get("entry", ""),
    )
