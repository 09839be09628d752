"""Finds the lines of different hosts that are one job, and gives each job a name of its own."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._plan.adopt.naming import Naming

Options = Mapping[str, Any]  # An item of cronlock_jobs.


@dataclass(frozen=True)
class ExportedLine:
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
class ExportedHost:
    name: str
    lines: Sequence[ExportedLine]
    left: Sequence[LeftLine]
    left_tables: Mapping[str, str]  # Each with the reason.
    names: frozenset[str]  # Of its entries and markers.
    unreadable: Sequence[str]


def read_host(name: str, result: Mapping[str, Any]) -> ExportedHost:
    """Read what cronlock_host returned for `step: export`."""
    return ExportedHost(
        name,
        lines=[
            ExportedLine(job["options"], Naming(job["stem"], job["details"]), job["table"], job["variables"])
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


@dataclass(eq=False)
class SharedJob:
    lines: dict[str, ExportedLine] = field(default_factory=dict)  # By host.
    name: str = ""
    replaces: str = ""  # Some of its hosts may not have adopted the line.

    @property
    def first(self) -> ExportedLine:
        return next(iter(self.lines.values()))

    @property
    def options(self) -> Options:
        replaces = {"replaces": self.replaces} if self.replaces else {}
        return {"name": self.name, **self.first.options, **replaces}


def jobs_of(hosts: Sequence[ExportedHost], taken_names: Collection[str]) -> list[SharedJob]:
    """In the order of their lines. The order of the hosts makes no difference."""
    hosts = sorted(hosts, key=lambda host: host.name)
    names_on = {host.name: host.names for host in hosts}
    jobs = []
    alike: dict[str, list[SharedJob]] = defaultdict(list)
    for host in hosts:
        for line in host.lines:
            candidates = alike[json.dumps({**line.options, "replaces": ""}, sort_keys=True)]
            job = next((job for job in candidates if _may_join(job, line, host, names_on)), None)
            if job is None:
                job = SharedJob()
                jobs.append(job)
                candidates.append(job)
            job.lines[host.name] = line
            job.replaces = job.replaces or _replaced_by(line)
    _name(jobs, taken_names)
    return jobs


def _replaced_by(line: ExportedLine) -> str:
    return str(line.options.get("replaces", ""))


def _may_join(job: SharedJob, line: ExportedLine, host: ExportedHost, names_on: dict[str, frozenset[str]]) -> bool:
    """A name in `replaces` must mean this line, or nothing, on every host of the job."""
    if host.name in job.lines:
        return False
    name = _replaced_by(line)
    if not name:
        return job.replaces not in host.names
    if job.replaces:
        return name == job.replaces
    return not any(name in names_on[other] for other in job.lines)


def _name(jobs: Sequence[SharedJob], taken_names: Collection[str]) -> None:
    rivals: dict[str, list[list[SharedJob]]] = defaultdict(list)
    for versions in _versions([job for job in jobs if "name" not in job.first.options]):
        rivals[versions[0].first.naming.stem].append(versions)
    for job in jobs:
        job.name = job.first.options.get("name", "")
    taken = {*taken_names, *(job.name for job in jobs)}
    for stem, contenders in sorted(rivals.items()):
        uses = Counter(detail for versions in contenders for detail in versions[0].first.naming.details)
        is_contested = len(contenders) > 1 or stem in taken
        for versions in contenders:
            choices = _choices(versions[0].first.naming, uses, is_contested)
            name = next(name for name in choices if name not in taken)
            taken.add(name)
            for job in versions:
                job.name = name


def _versions(jobs: Sequence[SharedJob]) -> Iterator[list[SharedJob]]:
    """Jobs that do the same on different hosts, as at different times, go by one name."""
    alike: dict[tuple[object, ...], list[SharedJob]] = defaultdict(list)
    for job in jobs:
        alike[tuple(job.first.options.get(option) for option in ("user", "job", "key"))].append(job)
    for versions in alike.values():
        hosts = [host for job in versions for host in job.lines]
        if len(hosts) == len(set(hosts)):
            yield versions
        else:
            yield from ([job] for job in versions)


def _choices(naming: Naming, uses: Counter[str], is_contested: bool) -> Iterator[str]:
    if is_contested:
        yield from (f"{naming.stem}-{detail}" for detail in naming.details if uses[detail] == 1)
    yield naming.stem
    yield from (f"{naming.stem}-{number}" for number in itertools.count(2))
