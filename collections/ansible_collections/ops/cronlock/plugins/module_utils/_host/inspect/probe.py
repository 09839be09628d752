"""Answers "who is running this job?" for every module: nobody, a run of the job, a stranger, or it is not known."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Union

from ..._crontab.table import Row
from ..._model import history
from ..._model.holders import Holder
from ..._model.journal import IN_BACKGROUND
from ..._model.problems import Problem
from ..._store.ports import address_of
from ..._store.processes import Process
from .. import users
from ..activity import Activity, is_bindable
from ..install import records
from . import fleet
from .fleet import is_fleet_job

STATE_DEPTH = 6  # Enough to tell a job's state.


@dataclass(frozen=True)
class Free:
    """Nothing holds the lock."""


@dataclass(frozen=True)
class Held:
    """A run of the job holds the lock, or something that cannot be told from one."""

    holder: Holder
    processes: tuple[Process, ...] = ()  # Those of the run that were seen on this host.


@dataclass(frozen=True)
class Stranger:
    """Something else has the job's port, so the job is not running and cannot start."""

    holder: Holder


@dataclass(frozen=True)
class Unknown:
    reason: str


LockState = Union[Free, Held, Stranger, Unknown]


_ORIGINAL_SOLO = Holder(unseen="the original solo", is_original=True)

_ORIGINAL_CRONLOCK = Holder(unseen="the original cronlock", command="the original cronlock", is_original=True)


class Probe:
    """One look at the host, to answer for any number of guarded lines.

    Only binding a port finds a run of the original solo, but a launch in that instant would be skipped. So
    `may_bind` is for a task that is about to change or stop the job, and not for one that merely looks.
    """

    def __init__(self, may_bind: bool = False, depth: int = STATE_DEPTH) -> None:
        self.depth = depth  # How many launches back the ledgers are read.
        self._may_bind = may_bind
        self._activity = Activity()
        self._redis_answers: dict[Row, fleet.RedisAnswer] = {}

    def ask_redis(self, rows: Iterable[Row]) -> None:
        """Asks about all the fleet jobs among `rows` at once. Until then, their state is unknown."""
        unasked = [row for row in rows if row not in self._redis_answers]
        self._redis_answers.update(fleet.ask_redis(unasked, self.depth))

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
            return history.skips_in_a_row(records.local_history(row, depth=1))
        answer = self.redis_answer(row)
        if answer is None or isinstance(answer.status, Problem):
            return 0
        return answer.status.skips

    def is_stuck(self, row: Row, holder: Holder) -> bool:
        return row.is_stuck_after(self.skips_in_a_row(row), is_leftover=holder.phase == IN_BACKGROUND)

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
            if may_be_original and not is_bindable(port, address_of(users.uid_of(row.user))):
                return Held(_ORIGINAL_SOLO)
            return Free()
        found = self._activity.holder_of(row.user, port)
        if found.members and not found.is_run_of(name):
            return Stranger(found.holder())
        journal = records.journal_of(row)
        run = journal.run if journal else None
        holder = found.holder()
        if run:
            holder = holder.replace(phase=run.phase, attempt=run.attempt, tick=run.tick, is_past=run.is_past)
        return Held(holder, tuple(found.members))

    def _state_of_launches(self, row: Row) -> Free | Held:
        guards = self._activity.launches_of(row.user, row.locks[0])
        if not guards:
            return Free()
        return Held(guards[0].holder(), tuple(guard.process for guard in guards))


def _state_of_key(answer: fleet.RedisAnswer | None) -> Free | Held | Unknown:
    if answer is None:
        return Unknown("Redis was not asked")
    if isinstance(answer.status, Problem):
        return Unknown(answer.status.message)
    if answer.status.state == "original":
        return Held(_ORIGINAL_CRONLOCK)
    return Held(answer.status.holder) if answer.status.holder else Free()
