"""What a job's lock and a group's have in common: a lease that is renewed until it is released."""

from __future__ import annotations

from ...._core.errors import RedisTrouble
from ...._core.record import TYPE_CHECKING
from ...._core.text import printable
from ...base import clock, say
from ...process.stopping import KILL_DELAY
from ..interface import Lock, Standing
from .lease import Lease, NotRenewed
from .link import Link
from .replies import Lost, Revoked

if TYPE_CHECKING:
    from ...._core.history import Outcome
    from ...._core.job import Job
    from .request import Request
    from .settings import Settings

RETRY_EVERY = 1.0


class LeasedLock(Lock):
    needs_guard = True

    def __init__(self, job: Job, key: str, settings: Settings, request: Request) -> None:
        self._job = job
        self._settings = settings
        self._name = printable(settings.prefix + key)
        self._link = Link(settings)
        self._lease = Lease(self._link, settings, key, request)

    def renew(self) -> None:
        sent = clock()
        reply = self._lease.renew()
        if isinstance(reply, Revoked):
            kill_at = min(clock() + KILL_DELAY, sent + reply.left - self._lease.kill_margin)
            self.standing = Standing(term_at=kill_at, kill_at=kill_at, is_revoked=True)
        elif isinstance(reply, Lost):
            self._act_on_loss()
        elif isinstance(reply, NotRenewed):
            self._tell(f"cannot renew {self._name}: {reply.error}")
            self._hold_until_renewal(sent + min(self._lease.renew_every, RETRY_EVERY))
        else:
            self._hold_until_renewal(sent + self._lease.renew_every)

    def release(self, outcome: Outcome, exit_code: int, attempts: int = 1) -> None:
        try:
            self._lease.release(outcome, exit_code, attempts)
        except RedisTrouble as error:
            say(f"{self._job.label} has ended, but its lock stays until its lease runs out: {error}")

    def recover_from_dead_guard(self) -> None:
        self._link.forget_connections()  # The guard may have died in mid-request.

    def _begin_to_hold(self, fence: int) -> None:
        self._tell(f"{self._name} acquired, with fence {fence}")
        self._hold_until_renewal(clock() + self._lease.renew_every)

    def _hold_until_renewal(self, renew_at: float) -> None:
        term_at, kill_at = self._lease.deadlines()
        self.standing = Standing(renew_at=renew_at, term_at=term_at, kill_at=kill_at)

    def _act_on_loss(self) -> None:
        if self._settings.stops_on_loss:
            self.standing = Standing(term_at=clock(), kill_at=clock() + self._lease.kill_margin, is_lost=True)
        else:
            say(f"{self._job.label} has lost its lock, and runs on because of CRONLOCK_ON_LOSS=continue")
            self.standing = Standing(is_lost=True)

    def _tell(self, text: str) -> None:
        if self._job.verbose:
            say(f"cronlock: {text}")
