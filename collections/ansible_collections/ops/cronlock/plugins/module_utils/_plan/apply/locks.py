"""Gives each job its port or key: the one that it pins, else the one that it has, else a new one. Groups too."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._crontab.calls import find_calls
from ..._crontab.table import Row, Table, describe, rows_in
from ..._model.job import CRONLOCK, SOLO, Job, LockId
from ..._model.keys import key_for_name
from ..._model.problems import Refusal, about_job, shown
from .matching import Match, set_of
from .schedules import stable_hash
from .takeover import check_key_is_kept, check_lock_survives

LOWEST_UNPRIVILEGED = 1024
ALL_USERS = ""  # Stands for the user of a group's port.


class Claim(NamedTuple):
    holder: str
    is_pinned: bool


class LockAssigner:
    def __init__(self, tables: Sequence[Table], leaving: Collection[Row], network: Network) -> None:
        self._tables = tables
        self._network = network
        self._staying = [row for row in rows_in(tables) if row not in leaving]
        self._leaving = [row for table in tables for row in table.rows if row in leaving]
        self._claims = _claims_of(self._staying)
        self._group_on = {port: group for group, port in ports_of_groups(rows_in(tables)).items()}
        self._kept_ports: set[int] = set()
        self.assumed_free: set[int] = set()

    def assign(self, wanted: Sequence[tuple[Match, Job]]) -> dict[str, Job]:
        """Each job with its lock, by name."""
        require_one_guard_each(self._staying, (job for match, job in wanted))
        for match, job in wanted:
            for lock in _inner_locks(match, job):
                holder = f"a guard inside the command of job {shown(job.name)}"
                self._claims[lock].append(Claim(holder, is_pinned=False))
        jobs = {}
        # Existing jobs go first, so that a clash is reported against the new job.
        for match, job in sorted(wanted, key=lambda pair: _kept_lock(*pair) is None):
            with about_job(job.name):
                locked = self._with_known_lock(match, job)
            self._claims[locked.lock].append(Claim(f"job {shown(job.name)}", locked.pinned))
            jobs[job.name] = locked

        ports = Ports(self._network, ports_in(self._tables) | {lock.port for lock in self._claims})
        # In order of name, so that the order of the list does not decide between two that hash alike.
        solo_jobs = sorted((pair for pair in wanted if pair[1].guard == SOLO), key=lambda pair: pair[1].name)
        for match, job in solo_jobs:
            if not jobs[job.name].port:
                with about_job(job.name):
                    jobs[job.name] = job.replace(port=ports.assign(job.user, job.name, match.wanted.port_range))
        group_ports = self._kept_group_ports()
        for match, job in solo_jobs:
            if not job.lock_group:
                continue
            if job.lock_group not in group_ports:
                with about_job(job.name):
                    group_ports[job.lock_group] = ports.assign(ALL_USERS, job.lock_group, match.wanted.port_range)
            jobs[job.name] = jobs[job.name].replace(group_port=group_ports[job.lock_group])
        self.assumed_free |= ports.assumed_free
        return jobs

    def _kept_group_ports(self) -> dict[str, int]:
        """Members that the task leaves alone decide. With none, a port stays unless somebody has given it away."""
        kept = ports_of_groups(self._staying)
        of_jobs = {lock.port for lock in self._claims}
        for group, port in ports_of_groups(self._leaving, unusable=of_jobs).items():
            if port not in kept.values():
                kept.setdefault(group, port)
        return kept

    def _with_known_lock(self, match: Match, job: Job) -> Job:
        """A solo job that needs a new port keeps port 0."""
        if match.previous and not set_of(match.previous):
            check_lock_survives(match.previous, job)
        for row in match.replaced:
            check_lock_survives(row, job)
            check_key_is_kept(row, job)
        kept = _kept_lock(match, job)
        if job.guard == CRONLOCK:
            return self._with_key(job, kept)
        if job.port:
            self._check_pinned_port(job, is_kept=kept is not None)
        # If two of our entries have one port, somebody copied a line. The second gets a port of its own.
        elif kept and kept.port not in self._kept_ports and _may_bind(job.user, kept.port):
            job = job.replace(port=kept.port)
        self._kept_ports.add(job.port)
        return job

    def _check_pinned_port(self, job: Job, is_kept: bool) -> None:
        fix = "pin another, or leave port out to have one assigned"
        if not _may_bind(job.user, job.port):
            raise Refusal(f"port {job.port} is for root alone: {fix}")
        if self._claims.get(job.lock):
            raise Refusal(f"port {job.port} is taken by {self._claims[job.lock][0].holder}: {fix}")
        if is_kept or self._network.runs.get((job.user, job.name)) == job.port:
            return
        if job.port in self._group_on:
            raise Refusal(f"port {job.port} is taken by lock_group {shown(self._group_on[job.port])}: {fix}")
        if job.port in self._network.busy:
            raise Refusal(f"port {job.port} is in use on this host: {fix}")
        self.assumed_free.add(job.port)

    def _with_key(self, job: Job, kept: LockId | None) -> Job:
        if not job.key:
            job = job.replace(key=kept.key if kept else key_for_name(job.name))
        # The claims between were each checked against the first, and skipping them keeps a long list quick.
        claims = self._claims.get(job.lock, [])
        for claim in claims[:1] + claims[-1:]:
            if not (claim.is_pinned and job.pinned):
                raise Refusal(
                    f"key {shown(job.key)} is also that of {claim.holder}: rename one, or set key on both if they "
                    "should share a lock"
                )
        return job


def _may_bind(user: str, port: int) -> bool:
    return port >= LOWEST_UNPRIVILEGED or user == "root"


def _claims_of(rows: Sequence[Row]) -> dict[LockId, list[Claim]]:
    claims: dict[LockId, list[Claim]] = defaultdict(list)
    for row in rows:
        holder = f"job {shown(row.name)} in {row.where}" if row.name else row.where
        for lock in row.locks:
            claims[lock].append(Claim(holder, is_pinned=row.managed_job is None or row.managed_job.pinned))
    return claims


def _inner_locks(match: Match, job: Job) -> list[LockId]:
    return [call.lock for call in find_calls(job.command, match.table.environment_at(None)) if call.lock]


def _kept_lock(match: Match, job: Job) -> LockId | None:
    """The lock that the job has, if it is to keep it."""
    previous = match.previous
    if previous is None or not previous.locks:
        return None
    lock = previous.locks[0]
    if lock.guard != job.guard or lock in _inner_locks(match, job):
        return None
    if job.port or job.key:
        return lock if lock == job.lock else None
    was_pinned_by_its_task = set_of(previous) and previous.managed_job and previous.managed_job.pinned
    return None if was_pinned_by_its_task else lock


@dataclass(frozen=True)
class Network:
    """What the host, rather than its crontabs, has to say about ports."""

    services: frozenset[int]
    ephemeral: range
    busy: frozenset[int]  # As far as is known. The task tries the ports of a plan, and plans again if one is busy.
    # The port of each running job or group, by user and name. Its entry may be gone.
    runs: Mapping[tuple[str, str], int]


# For a rehearsal, which asks the host nothing.
IDLE_NETWORK = Network(frozenset(), range(0), busy=frozenset(), runs={})


def ports_in(tables: Iterable[Table]) -> set[int]:
    """Those of jobs and of groups."""
    rows = [row for table in tables for row in table.rows]
    of_groups = {job.group_port for row in rows for job in row.group_members if job.group_port}
    return {port for row in rows for port in row.ports} | of_groups


class Ports:
    def __init__(self, network: Network, taken: Iterable[int]) -> None:
        self._network = network
        self._taken = set(taken)
        self._candidates: dict[range, tuple[list[int], list[int]]] = {}
        self.assumed_free: set[int] = set()

    def assign(self, user: str, name: str, span: range) -> int:
        # A job that is added again while its last run goes on must meet that run.
        port = self._network.runs.get((user, name))
        if port is None or port in self._taken:
            port = self._next_free(span[stable_hash(user, name) % len(span)], span)
            self.assumed_free.add(port)
        self._taken.add(port)
        return port

    def _next_free(self, start: int, span: range) -> int:
        if span not in self._candidates:
            self._candidates[span] = self._lasting_and_ephemeral(span)
        for candidates in self._candidates[span]:
            while candidates:
                port = candidates.pop(bisect.bisect_left(candidates, start) % len(candidates))
                if port not in self._taken:
                    return port
        raise Refusal(f"port_range {span[0]}-{span[-1]} is full, with no free port above 1023: widen it")

    def _lasting_and_ephemeral(self, span: range) -> tuple[list[int], list[int]]:
        """An ephemeral port is the last resort, as an outgoing connection can take it."""
        unusable = self._network.services | self._network.busy
        usable = [port for port in span if port >= LOWEST_UNPRIVILEGED and port not in unusable]
        ephemeral = self._network.ephemeral
        return [port for port in usable if port not in ephemeral], [port for port in usable if port in ephemeral]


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
