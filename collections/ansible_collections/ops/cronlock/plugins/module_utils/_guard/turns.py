"""Waits for a job's turn in its lock group. The job holds its own lock meanwhile, so waiters cannot pile up."""

from __future__ import annotations

from .._core.journal import RUNNING, WAITING_FOR_GROUP
from .._core.record import TYPE_CHECKING
from .base import NEVER
from .due import CRON, Due
from .locks.interface import Denied, Granted

if TYPE_CHECKING:
    from .context import Context
    from .keeper import Keeper
    from .locks.interface import Lock
    from .process.command import Ending


class Turn:
    def __init__(self, context: Context, group_lock: Lock, keeper: Keeper) -> None:
        self._context = context
        self._group_lock = group_lock
        self._keeper = keeper
        self._denial: Denied | None = None

    def wait(self, attempt: int) -> Denied | Ending | None:
        """None once the keeper has the group's lock, or else what ended the wait. Raises GuardError as locks do."""
        if self._takes_lock():
            return None
        self._context.lock.announce(WAITING_FOR_GROUP, attempt)
        stopped = self._keeper.wait(self._last_chance(), self._takes_lock)
        if stopped or self._denial:
            return stopped or self._denial
        self._context.lock.announce(RUNNING, attempt)
        return None

    def _takes_lock(self) -> bool:
        answer = self._group_lock.acquire(Due())
        if isinstance(answer, Granted):
            self._denial = None
            self._keeper.locks.append(self._group_lock)
            return True
        if not isinstance(answer, Denied):
            raise TypeError(f"a group's lock has no ticks, and cannot answer {answer}")
        self._denial = answer
        return False

    def _last_chance(self) -> float:
        """On `clock`: the latest start. The job's own lock must be free again for its next tick."""
        context = self._context
        if context.timing is None:
            return NEVER
        is_limited = context.job.catch_up and context.due.caller == CRON
        return context.timing.last_start_at(context.job.catch_up if is_limited else NEVER)
