"""Decides which file each job goes in."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._job_lists import MAIN_LIST
from .jobs import ExportedHost, Options, SharedJob, jobs_of, traits_of

GROUP_VARS = "group_vars"
HOST_VARS = "host_vars"
ALL = "all"
Lists = Mapping[str, Sequence[Options]]  # Jobs, by the variable that lists them.
# What a job must say for itself if cronlock_job_defaults would move its line, or change its guard.
_PLACING_OPTIONS = {"user": "root", "cron_file": "", "guard": "solo"}


class Scope(NamedTuple):
    """A group or a host."""

    folder: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


@dataclass(frozen=True)
class Inventory:
    groups: Mapping[str, Collection[str]]  # With every member, asked or not.
    # For each host: the lists of jobs that it has already, and the options that its jobs get by default.
    lists: Mapping[str, Lists] = field(default_factory=dict)
    defaults: Mapping[str, Collection[str]] = field(default_factory=dict)

    def jobs_for(self, host: str) -> list[Options]:
        return [job for jobs in self.lists.get(host, {}).values() for job in jobs]

    def hosts_in(self, scope: Scope) -> Collection[str]:
        return self.groups.get(scope.name, ()) if scope.folder == GROUP_VARS else [scope.name]

    def with_lists(self, more: Iterable[tuple[Scope, Lists]]) -> Inventory:
        lists = defaultdict(dict, {host: dict(own) for host, own in self.lists.items()})
        for scope, added in more:
            for host, (variable, jobs) in itertools.product(self.hosts_in(scope), added.items()):
                lists[host][variable] = [*lists[host].get(variable, ()), *jobs]
        return replace(self, lists=dict(lists))


@dataclass(frozen=True)
class JobFile:
    scope: Scope
    variable: str
    jobs: Sequence[SharedJob]
    hosts: Collection[str]
    spelt_out: Options  # Options that each of its jobs must give.

    @property
    def path(self) -> str:
        return f"{self.scope.path}/{self.variable}.yml"


def files_for(hosts: Sequence[ExportedHost], inventory: Inventory) -> list[JobFile]:
    """For the lines that no job stands for yet. No file has a variable that one of its hosts has already."""
    taken_names = {name for host in hosts for name in host.names}
    taken_names |= {str(job.get("name")) for host in inventory.lists for job in inventory.jobs_for(host)}
    groups = _groups_to_share_in(inventory)
    placed: dict[Scope, list[SharedJob]] = defaultdict(list)
    for job in jobs_of([_with_new_lines_only(host, inventory) for host in hosts], taken_names):
        for scope in _scopes_of(job, groups):
            placed[scope].append(job)

    variables = defaultdict(set, {host: set(lists) for host, lists in inventory.lists.items()})
    files = []
    for scope, jobs in sorted(placed.items()):
        members = inventory.hosts_in(scope)
        variable = next(name for name in _variables(scope) if not any(name in variables[host] for host in members))
        for host in members:
            variables[host].add(variable)
        defaults = {option for host in members for option in inventory.defaults.get(host, ())}
        spelt_out = {option: value for option, value in _PLACING_OPTIONS.items() if option in defaults}
        files.append(JobFile(scope, variable, jobs, members, spelt_out))
    return files


def can_be_a_folder(name: str) -> bool:
    return "/" not in name and not name.startswith(".")


def _with_new_lines_only(host: ExportedHost, inventory: Inventory) -> ExportedHost:
    defined = traits_of(inventory.jobs_for(host.name))
    return replace(host, lines=[line for line in host.lines if defined.isdisjoint(traits_of([line.options]))])


def _groups_to_share_in(inventory: Inventory) -> dict[str, frozenset[str]]:
    """Largest first, and `all` before a group that has every host."""
    names = [name for name, members in inventory.groups.items() if len(members) > 1 and can_be_a_folder(name)]
    names.sort(key=lambda name: (-len(inventory.groups[name]), name != ALL, name))
    return {name: frozenset(inventory.groups[name]) for name in names if name != "ungrouped"}


def _scopes_of(job: SharedJob, groups: Mapping[str, frozenset[str]]) -> Iterator[Scope]:
    """A host that did not answer has no line, and so none of its groups gets a job."""
    remaining = set(job.lines)
    for name, members in groups.items():
        if members <= remaining:
            remaining -= members
            yield Scope(GROUP_VARS, name)
    yield from (Scope(HOST_VARS, host) for host in remaining)


def _variables(scope: Scope) -> Iterator[str]:
    first = f"{MAIN_LIST}_{re.sub(r'[^a-z0-9]+', '_', scope.name.lower())}"
    yield first
    yield from (f"{first}_{number}" for number in itertools.count(2))
