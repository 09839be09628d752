"""What the copies of a fleet job must agree on. To compare one more thing, add a line to ASPECTS."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from ...module_utils._core.status import JobStatus
from ...module_utils._crontab.faults import meaning_of
from .fleet_jobs import FleetJob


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
    _option("chdir", "the winner decides where it runs"),
    _option("catch_up", "only some hosts make up for a late tick"),
    _option("rerun_if_lost", "only some hosts start a lost run again"),
    _option("retries", "the winner decides how often it is tried"),
    _option("retry_delay", "the winner decides how soon it is tried again"),
    _option("lock_group", "the winner decides whom it takes turns with"),
    _option("release_on_exit", "the winner decides when its lock ends"),
)
