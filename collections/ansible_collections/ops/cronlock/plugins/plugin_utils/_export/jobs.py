"""Finds the lines of different hosts that are one job, and gives each job a name of its own."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._plan.adopt.naming import LONGEST_ENDING, Naming, schedule_in_words

Options = Mapping[str, Any]  # An item of cronlock_jobs.


@dataclass(frozen=True)
class ExportedLine:
    """One that can become a job."""

    options: Options
    naming: Naming
    table: str  # As a person would call it.
    variables: Mapping[str, str | None]  # Those that a new host's table needs too. None for a secret.
    comment: Sequence[str]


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
            ExportedLine(job["options"], Naming(**job["naming"]), job["table"], job["variables"], job["comment"])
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
        for versions, choices in zip(contenders, _choices(stem, contenders), strict=True):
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


def _choices(stem: str, contenders: Sequence[Sequence[SharedJob]]) -> Iterator[Iterator[str]]:
    """For each contender, the names that it may have, best first."""
    endings = _endings([versions[0].first.naming for versions in contenders])
    times = [_time_of(versions) for versions in contenders]
    uses = Counter(endings)
    uses_with_time = Counter(zip(endings, times, strict=True))
    for versions, ending, time in zip(contenders, endings, times, strict=True):
        naming = versions[0].first.naming
        options = [ending]
        if uses[ending] == 1:  # The others are for when a job that is already there has that name.
            details = (detail for detail in (*naming.details, *naming.lesser_details) if detail not in ending)
            options += [*(f"{ending}-{detail}" for detail in details), ending + time]
        elif uses_with_time[ending, time] == 1:
            options.insert(0, ending + time)
        names = [stem + option for option in options if len(option) <= LONGEST_ENDING]
        yield itertools.chain(names, (f"{stem}{ending}-{number}" for number in itertools.count(2)))


def _endings(rivals: Sequence[Naming]) -> list[str]:
    """For each job, the few details that tell it from the others, as in `-shop-full`."""
    uses = Counter(detail for naming in rivals for detail in naming.details)
    holders: dict[str, set[int]] = defaultdict(set)
    for number, naming in enumerate(rivals):
        for detail in (*naming.details, *naming.lesser_details):
            holders[detail].add(number)
    endings = []
    for naming in rivals:
        own = [detail for detail in naming.details if uses[detail] == 1]
        if own and len(rivals) > 1:
            endings.append(f"-{own[0]}")
            continue
        details = dict.fromkeys([*naming.details, *naming.lesser_details])
        alike = set(range(len(rivals)))
        chosen: list[str] = []
        while len(alike) > 1:
            room = LONGEST_ENDING - sum(1 + len(detail) for detail in chosen)
            left = {detail: len(alike & holders[detail]) for detail in details if len(detail) < room}
            best = min(left, key=left.__getitem__, default="")
            if not best or left[best] == len(alike):
                break
            chosen.append(best)
            alike &= holders[best]
        endings.append("".join(f"-{detail}" for detail in details if detail in chosen))
    return endings


def _time_of(versions: Sequence[SharedJob]) -> str:
    """An ending that says when they run, if they agree in that."""
    times = {schedule_in_words(job.first.options["schedule"]) for job in versions}
    return f"-{times.pop()}" if len(times) == 1 else ""
