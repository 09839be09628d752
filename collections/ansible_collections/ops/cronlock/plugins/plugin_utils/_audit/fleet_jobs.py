"""Which lines on different hosts are copies of one fleet job, and what those must agree on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._crontab.faults import meaning_of
from ...module_utils._model.status import JobStatus, Kind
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


@dataclass(frozen=True)
class Side:
    """Hosts that agree with each other."""

    texts: list[str]  # As the first of them writes it. A host with two copies may have two.
    hosts: list[str]


@dataclass(frozen=True)
class Aspect:
    name: str  # The problem's kind is NAME_differs.
    noun: str
    consequence: str
    text_of: Callable[[JobStatus], str]  # Empty if the host cannot tell, which is no disagreement.
    meaning_of: Callable[[JobStatus, FleetJob], object] | None = None  # If two texts can mean the same.

    def sides(self, job: FleetJob) -> list[Side]:
        """Smallest first. There is at most one if the hosts agree."""
        texts_by_host: dict[str, dict[object, str]] = defaultdict(dict)
        for copy in job.copies:
            text = self.text_of(copy)
            if text:
                meaning = self.meaning_of(copy, job) if self.meaning_of else text
                texts_by_host[copy.host][meaning] = text
        sides: dict[frozenset[object], Side] = {}
        for host, texts in texts_by_host.items():
            side = sides.setdefault(frozenset(texts), Side(list(texts.values()), hosts=[]))
            side.hosts.append(host)
        return sorted(sides.values(), key=lambda side: len(side.hosts))


def _place_of_lock(copy: JobStatus, job: FleetJob) -> object:
    """One server may go by several names, and `localhost` is a different server on each host."""
    if copy.redis and job.knows_its_servers:
        return copy.redis_server, copy.redis.partition(", db")[2]
    return copy.redis


def _variables_text(copy: JobStatus) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(copy.variables.items())) or "(none)"


def _leaders_text(copy: JobStatus) -> str:
    return ", ".join(sorted(copy.job.after if copy.job else ())) or "(none)"


def _times(copy: JobStatus, job: FleetJob) -> object:
    return meaning_of(copy.schedule)


def _offsets(copy: JobStatus, job: FleetJob) -> object:
    return copy.utc_offsets


def _option(name: str, consequence: str) -> Aspect:
    return Aspect(name, name, consequence, lambda copy: _as_in_yaml(getattr(copy.job, name)))


def _as_in_yaml(value: object) -> str:
    """Never empty, as an option that is off differs from one that is on."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return str(value) or "(none)"


ASPECTS = (
    Aspect("key", "key", "each key runs it once", lambda copy: copy.key),
    Aspect("redis", "Redis", "each Redis runs it once", lambda copy: copy.redis, _place_of_lock),
    Aspect("schedule", "schedule", "it runs at the times of each", lambda copy: copy.schedule, _times),
    Aspect("timezone", "time zone", "it runs once in each", lambda copy: copy.timezone, _offsets),
    Aspect("command", "command", "the winner decides what runs", lambda copy: copy.command),
    Aspect("variables", "variables", "the winner decides what it runs with", _variables_text),
    Aspect("after", "after", "only some hosts wait for the same jobs", _leaders_text),
    _option("chdir", "the winner decides where it runs"),
    _option("catch_up", "only some hosts make up for a late tick"),
    _option("rerun_if_lost", "only some hosts start a lost run again"),
    _option("retries", "the winner decides how often it is tried"),
    _option("retry_delay", "the winner decides how soon it is tried again"),
    _option("lock_group", "the winner decides whom it takes turns with"),
    _option("release_on_exit", "the winner decides when its lock ends"),
)
