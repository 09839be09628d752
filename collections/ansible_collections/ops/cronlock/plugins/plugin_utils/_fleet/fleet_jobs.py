"""Works out which lines on different hosts are copies of one fleet job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._core.status import JobStatus, Kind
from .hosts import Host


@dataclass(frozen=True)
class FleetJob:
    """A job under cronlock, and its lines on every host."""

    copies: Sequence[JobStatus]
    outside_lock: Sequence[JobStatus]  # Lines that run it with no guard, or under solo.

    @property
    def label(self) -> str:
        for copy in self.copies:
            if copy.name:
                return copy.name
        return self.copies[0].command

    @property
    def hosts(self) -> list[str]:
        return hosts_of(self.copies)

    @cached_property
    def knows_its_servers(self) -> bool:
        """Whether every Redis that a copy names said which server it is."""
        return all(copy.redis_server for copy in self.copies if copy.redis)


def hosts_of(jobs: Iterable[JobStatus]) -> list[str]:
    return list(dict.fromkeys(job.host for job in jobs))


def find_fleet_jobs(hosts: Sequence[Host]) -> list[FleetJob]:
    """As cron will start them: a line that is paused or disabled takes no part."""
    return fleet_jobs_among([job for host in hosts for job in host.jobs if job.is_enabled])


def fleet_jobs_among(lines: Sequence[JobStatus]) -> list[FleetJob]:
    copies = [job for job in lines if job.is_fleet_job]
    others = [job for job in lines if not job.is_fleet_job]
    others_by_name = _sharing(others, lambda job: job.name)
    # A managed job under another name is meant to be there, whatever its command.
    others_by_command = _sharing([job for job in others if job.kind is not Kind.MANAGED], lambda job: job.command)

    fleet_jobs = []
    for group in _groups_of(copies):
        outside_lock: list[JobStatus] = []
        for command in sorted({copy.command for copy in group}):
            outside_lock += others_by_command.get(command, [])
        for name in sorted({copy.name for copy in group}):
            outside_lock += others_by_name.get(name, [])
        fleet_jobs.append(FleetJob(group, list(dict.fromkeys(outside_lock))))
    return fleet_jobs


def _groups_of(copies: Sequence[JobStatus]) -> list[list[JobStatus]]:
    """Copies are one job if they share a name, or a key or command that no other job has."""
    groups = _Groups(copies)
    for namesakes in _sharing(copies, lambda copy: copy.name).values():
        groups.join(namesakes)
    with_one_key = _sharing(copies, lambda copy: copy.key).values()
    with_one_command = _sharing(copies, lambda copy: copy.command).values()
    for alike in (*with_one_key, *with_one_command):
        if not _are_several_jobs(alike):
            groups.join(alike)
    return groups.as_lists()


def _are_several_jobs(copies: Sequence[JobStatus]) -> bool:
    distinct = {(copy.host, copy.name, copy.key) for copy in copies}
    some_host_has_two = len(distinct) > len(hosts_of(copies))
    managed_names = {copy.name for copy in copies if copy.kind is Kind.MANAGED}
    return some_host_has_two or len(managed_names) > 1


def _sharing(jobs: Iterable[JobStatus], text_of: Callable[[JobStatus], str]) -> dict[str, list[JobStatus]]:
    """The jobs that have each text. Having none, such as no name, is nothing in common."""
    sharing = defaultdict(list)
    for job in jobs:
        if text_of(job):
            sharing[text_of(job)].append(job)
    return sharing


class _Groups:
    """Each copy starts in a group of its own. Joining two copies joins their whole groups."""

    def __init__(self, copies: Sequence[JobStatus]) -> None:
        self._follows = {copy: copy for copy in copies}

    def join(self, copies: Sequence[JobStatus]) -> None:
        leader = self._leader_of(copies[0])
        for copy in copies:
            self._follows[self._leader_of(copy)] = leader

    def as_lists(self) -> list[list[JobStatus]]:
        groups = defaultdict(list)
        for copy in self._follows:
            groups[self._leader_of(copy)].append(copy)
        return list(groups.values())

    def _leader_of(self, copy: JobStatus) -> JobStatus:
        while self._follows[copy] is not copy:
            copy = self._follows[copy]
        return copy
