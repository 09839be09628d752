"""Lock groups. No list of them is kept: a group is the entries that name it, in any table and of any task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from .._core.job import Job
from .._crontab.table import Row
from .._refusal import ERROR, Problem, Refusal, shown
from .problems import describe, listed


def require_one_guard_each(staying: Iterable[Row], jobs: Iterable[Job]) -> None:
    first_members: dict[str, tuple[str, Job]] = {}
    for row in staying:
        for job in row.group_members:
            first_members.setdefault(job.lock_group, (describe(row), job))
    for job in jobs:
        if not job.lock_group:
            continue
        description, member = first_members.setdefault(job.lock_group, (f"job {shown(job.name)}", job))
        if member.guard != job.guard:
            raise Refusal(
                f"job {shown(job.name)}: lock_group {shown(job.lock_group)} is also that of {description}, which runs "
                f"under {member.guard}, and a job under {job.guard} would not wait for it: give both one guard, or "
                "name another group"
            )


def ports_of_groups(rows: Iterable[Row], unusable: Collection[int] = ()) -> dict[str, int]:
    """Where members disagree, the first one's."""
    ports: dict[str, int] = {}
    for row in rows:
        for job in row.group_members:
            if job.group_port and job.group_port not in unusable:
                ports.setdefault(job.lock_group, job.group_port)
    return ports


def problems_of_groups(rows: Sequence[Row]) -> Iterator[Problem]:
    members: dict[str, dict[tuple[str, int], Row]] = defaultdict(dict)  # One for each guard and port.
    groups_on: dict[int, dict[str, Row]] = defaultdict(dict)
    first_row_on: dict[int, Row] = {}
    for row in rows:
        for port in row.ports:
            first_row_on.setdefault(port, row)
        for job in row.group_members:
            members[job.lock_group].setdefault((job.guard, job.group_port), row)
            if job.group_port:
                groups_on[job.group_port].setdefault(job.lock_group, row)
    for group, differing in members.items():
        if len(differing) > 1:
            yield Problem(
                f"{listed(list(differing.values()))} differ in guard or group port, so they do not take turns in "
                f"lock_group {group!r}",
                "give them one guard, and run their tasks again",
                kind="split_group",
                severity=ERROR,
            )
    for port, groups in groups_on.items():
        first, *others = groups
        sharers = [describe(first_row_on[port])] if port in first_row_on else []
        sharers += [f"lock_group {name!r}" for name in others]
        if sharers:
            yield Problem(
                f"port {port} is used by lock_group {first!r} and by {sharers[0]}",
                "rename the group, which gives it another port",
                kind="port_collision",
                severity=ERROR,
            )
