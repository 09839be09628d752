"""What an export knows of each host. This package, private to the collection, turns that into files of variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._plan.naming import Naming

Options = Mapping[str, Any]  # An item of cronlock_jobs.


@dataclass(frozen=True)
class Line:
    """One that can become a job."""

    options: Options
    naming: Naming
    table: str  # As a person would call it.
    variables: Mapping[str, str | None]  # Those that a new host's table needs too. None for a secret.


@dataclass(frozen=True)
class LeftLine:
    label: str
    where: str
    reason: str


@dataclass(frozen=True)
class Host:
    name: str
    lines: Sequence[Line]
    left: Sequence[LeftLine]
    left_tables: Mapping[str, str]  # Each with the reason.
    names: frozenset[str]  # Of its entries and markers.
    unreadable: Sequence[str]


def read_host(name: str, result: Mapping[str, Any]) -> Host:
    """From what cron_guarded_export_info returned."""
    return Host(
        name,
        lines=[
            Line(job["options"], Naming(job["stem"], job["details"]), job["table"], job["variables"])
            for job in result["jobs"]
        ],
        left=[LeftLine(line["label"], line["where"], line["reason"]) for line in result["skipped_lines"]],
        left_tables={each["table"]: each["reason"] for each in result["skipped_tables"]},
        names=frozenset(result["names"]),
        unreadable=result["unreadable"],
    )


def traits_of(jobs: Iterable[Options]) -> set[object]:
    """A job and a line that share one of these are the same. Whatever their schedules, two jobs would double it."""
    traits: set[object] = set()
    for job in jobs:
        replaced = job.get("replaces")
        names = [job.get("name"), *(replaced if isinstance(replaced, list) else [replaced])]
        traits.update(str(name) for name in names if name)
        traits.add((str(job.get("user") or "root"), str(job.get("job") or job.get("value")).strip()))
    return traits
