"""Finds the lines of different hosts that are one job, and gives each job a name of its own."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from ...module_utils._plan.naming import Naming
from .hosts import Host, Line, Options


@dataclass(eq=False)
class Job:
    lines: dict[str, Line] = field(default_factory=dict)  # By host.
    name: str = ""
    replaces: str = ""  # Some of its hosts may not have adopted the line.

    @property
    def first(self) -> Line:
        return next(iter(self.lines.values()))

    @property
    def options(self) -> Options:
        replaces = {"replaces": self.replaces} if self.replaces else {}
        return {"name": self.name, **self.first.options, **replaces}


def jobs_of(hosts: Sequence[Host], taken_names: Collection[str]) -> list[Job]:
    """In the order of their lines. The order of the hosts makes no difference."""
    hosts = sorted(hosts, key=lambda host: host.name)
    names_on = {host.name: host.names for host in hosts}
    jobs = []
    alike: dict[str, list[Job]] = defaultdict(list)
    for host in hosts:
        for line in host.lines:
            candidates = alike[json.dumps({**line.options, "replaces": ""}, sort_keys=True)]
            job = next((job for job in candidates if _may_join(job, line, host, names_on)), None)
            if job is None:
                job = Job()
                jobs.append(job)
                candidates.append(job)
            job.lines[host.name] = line
            job.replaces = job.replaces or _replaced_by(line)
    _name(jobs, taken_names)
    return jobs


def _replaced_by(line: Line) -> str:
    return str(line.options.get("replaces", ""))


def _may_join(job: Job, line: Line, host: Host, names_on: dict[str, frozenset[str]]) -> bool:
    """A name in `replaces` must mean this line, or nothing, on every host of the job."""
    if host.name in job.lines:
        return False
    name = _replaced_by(line)
    if not name:
        return job.replaces not in host.names
    if job.replaces:
        return name == job.replaces
    return not any(name in names_on[other] for other in job.lines)


def _name(jobs: Sequence[Job], taken_names: Collection[str]) -> None:
    rivals: dict[str, list[list[Job]]] = defaultdict(list)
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


def _versions(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Jobs that do the same on different hosts, as at different times, go by one name."""
    alike: dict[tuple[object, ...], list[Job]] = defaultdict(list)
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
