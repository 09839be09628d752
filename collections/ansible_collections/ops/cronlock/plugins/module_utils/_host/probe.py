"""Answers "who is running this job?" for every module: nobody, a run of the job, a stranger, or it is not known."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Union

from .._core import history
from .._core.journal import IN_BACKGROUND
from .._core.secrets import redacted
from .._core.text import duration
from .._crontab.table import Row
from .._guard.locks import port_holder
from .._guard.locks.port import address_of
from .._guard.process.processes import Process
from .._refusal import Failure
from . import fleet, network, records, users
from .activity import Activity
from .caller import is_fleet_job


@dataclass(frozen=True)
class Holder:
    """Whoever has a lock. What cannot be seen from here is None."""

    description: str  # For a message. Like the command, it holds no secret.
    pid: int | None = None
    host: str | None = None
    age: float | None = None
    command: str = ""
    is_original: bool = False  # It is the original solo or cronlock, which tells nothing of itself.
    summary: str | None = None  # Where a refusal needs less than the whole description.


@dataclass(frozen=True)
class Free:
    """Nothing holds the lock."""


@dataclass(frozen=True)
class Held:
    """A run of the job holds the lock, or something that cannot be told from one."""

    holder: Holder
    processes: tuple[Process, ...] = ()  # Those of the run that were seen on this host.
    name: str = ""  # Of the job whose solo has the port, which hand-written lines may share.


@dataclass(frozen=True)
class Stranger:
    """Something else has the job's port, so the job is not running and cannot start."""

    holder: Holder


@dataclass(frozen=True)
class Unknown:
    reason: str


LockState = Union[Free, Held, Stranger, Unknown]

_ORIGINAL_SOLO = Holder("under the original solo", is_original=True)
_ORIGINAL_CRONLOCK = Holder("under the original cronlock", command="the original cronlock", is_original=True)


class Probe:
    """One look at the host, to answer for any number of guarded lines.

    Only binding a port finds a run of the original solo, but a launch in that instant would be skipped. So
    `may_bind` is for a task that is about to change or stop the job, and not for one that merely looks.
    """

    def __init__(self, may_bind: bool = False) -> None:
        self._may_bind = may_bind
        self._activity = Activity()
        self._redis_answers: dict[Row, fleet.RedisAnswer] = {}

    def ask_redis(self, rows: Iterable[Row]) -> None:
        """Asks about all the fleet jobs among `rows` at once. Until then, their state is unknown."""
        unasked = [row for row in rows if row not in self._redis_answers]
        self._redis_answers.update(fleet.ask_redis(unasked))

    def redis_answer(self, row: Row) -> fleet.RedisAnswer | None:
        return self._redis_answers.get(row)

    def state_of(self, row: Row) -> LockState:
        """The state of the line's lock, wherever its holder is."""
        if is_fleet_job(row):
            return _state_of_key(self.redis_answer(row))
        return self.state_on_this_host(row)

    def state_on_this_host(self, row: Row) -> Free | Held | Stranger:
        """Needs no Redis. A fleet job counts as held from the launch of its guard, which may yet be refused."""
        if is_fleet_job(row):
            return self._state_of_launches(row)
        return self._state_of_port(row, row.locks[0].port)

    def skips_in_a_row(self, row: Row) -> int:
        if not is_fleet_job(row):
            return history.skips_in_a_row(records.local_history(row, history.parse_latest))
        answer = self.redis_answer(row)
        if answer is None or isinstance(answer.status, Failure):
            return 0
        return answer.status.skips

    def is_stuck(self, row: Row) -> bool:
        """For a job that holds its lock."""
        return row.is_stuck_after(self.skips_in_a_row(row), self.is_leftover(row))

    def is_leftover(self, row: Row) -> bool:
        """Whether the holder's command has ended, and what that left behind keeps the lock."""
        if not is_fleet_job(row):
            journal = records.journal_of(row)
            return journal is not None and journal.run is not None and journal.run.phase == IN_BACKGROUND
        answer = self.redis_answer(row)
        if answer is None or isinstance(answer.status, Failure) or answer.status.holder is None:
            return False
        return answer.status.holder.phase == IN_BACKGROUND

    def stranger_on(self, row: Row, port: int) -> Stranger | None:
        """For any of the line's ports, as its command may call solo again."""
        if self._seeming_stranger_on(row, port) is None:
            return None
        # A run that ends between two reads of /proc seems to be a stranger, but not twice.
        return Probe()._seeming_stranger_on(row, port)

    def _seeming_stranger_on(self, row: Row, port: int) -> Stranger | None:
        state = self._state_of_port(row, port)
        if isinstance(state, Stranger):
            return state
        can_see_runs = users.is_root() or users.uid_of(row.user) == os.geteuid()
        if isinstance(state, Held) and not state.processes and can_see_runs:
            return Stranger(state.holder)
        return None

    def _state_of_port(self, row: Row, port: int) -> Free | Held | Stranger:
        # With no name to go by, any run of solo counts as the job's.
        name = row.holder_name if port == row.locks[0].port else ""
        if not self._activity.is_listened_on(row.user, port):
            may_be_original = self._may_bind and not name
            if may_be_original and not network.is_bindable(port, address_of(users.uid_of(row.user))):
                return Held(_ORIGINAL_SOLO)
            return Free()
        found = self._activity.holder_of(row.user, port)
        if found.members and not found.is_run_of(name):
            return Stranger(_holder_of_port(found))
        return Held(_holder_of_port(found), tuple(found.members), self._activity.job_among(found.members))

    def _state_of_launches(self, row: Row) -> Free | Held:
        guards = [launch.process for launch in self._activity.launches_of(row.user, row.locks[0])]
        if not guards:
            return Free()
        oldest = guards[0]
        description = f"pid {oldest.pid}, for {duration(oldest.age())}"
        holder = Holder(description, oldest.pid, os.uname().nodename, oldest.age(), redacted(row.bare_command))
        return Held(holder, tuple(guards))


def _holder_of_port(found: port_holder.Holder) -> Holder:
    description = redacted(found.describe())
    host = os.uname().nodename
    if not found.members:
        return Holder(description, host=host)
    oldest = found.members[0]
    return Holder(description, oldest.pid, host, round(oldest.age(), 1), redacted(found.command()))


def _state_of_key(answer: fleet.RedisAnswer | None) -> Free | Held | Unknown:
    if answer is None:
        return Unknown("Redis was not asked")
    if isinstance(answer.status, Failure):
        return Unknown(answer.status.reason)
    if answer.status.is_held_by_original:
        return Held(_ORIGINAL_CRONLOCK)
    lease = answer.status.holder
    if lease is None:
        return Free()
    summary = f"pid {lease.pid} on {lease.host}"
    description = f"{summary}, running for {duration(lease.age)}"
    return Held(Holder(description, lease.pid, lease.host, lease.age, redacted(lease.command), summary=summary))
