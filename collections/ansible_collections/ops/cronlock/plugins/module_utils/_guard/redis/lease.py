"""One launch's lease: it is acquired, renewed and released. docs/lease.md says why each step is safe."""

from __future__ import annotations

from ..._model.errors import RedisTrouble
from ..._model.history import as_stored
from ..._model.keys import keys_of
from ..._model.record import TYPE_CHECKING, Record
from ..._store.system import NEVER, clock, pause
from . import scripts
from .messages import (
    Acquired,
    Claimed,
    GivenUp,
    Held,
    InGrace,
    Lost,
    NoTick,
    Paused,
    Released,
    Renewed,
    Revoked,
    Settling,
    Status,
    Superseded,
    TickWaits,
    Unproven,
    expect,
    host_time,
    measure_offset,
    new_token,
    unexpected,
)
from .replication import Replication
from .trouble import Unreachable

if TYPE_CHECKING:
    from typing import Union

    from ..._model.history import Outcome, Run
    from ..._model.holders import KeyStatus
    from ..._model.journal import Phase
    from ..._store.settings import Settings
    from .link import Link
    from .messages import ClockOffset, Reply, Request

    Refusal = Union[Held, Claimed, InGrace, Unproven, GivenUp, TickWaits, Superseded, NoTick, Paused]

_REFUSALS = (Held, Claimed, InGrace, Unproven, GivenUp, TickWaits, Superseded, NoTick, Paused)

RENEW_EVERY = 2.0
QUICK_CALL = 3.0  # While a job runs, a call takes no longer, whatever the TIMEOUT and RECONNECT settings say.
LONGEST_RELEASE = 30.0
LONGEST_SETTLING = 12.0
ASK_AGAIN_WHILE_SETTLING = 0.5


class NotRenewed(Record):
    """Redis gave no verdict, so the lease stands until its deadlines."""

    error: RedisTrouble


class Lease:
    def __init__(self, link: Link, settings: Settings, key: str, request: Request) -> None:
        self.renew_every = min(RENEW_EVERY, settings.lease / 4)
        self._link = link
        self._settings = settings
        self._keys = keys_of(settings.prefix, key)
        self._request = request
        self._replication = Replication(link, settings, self._keys.lock)
        self._offset: ClockOffset | None = None

    @property
    def kill_margin(self) -> float:
        return self._replication.terms.on_master.kill_margin

    def deadlines(self) -> tuple[float, float]:
        """When the job gets TERM and KILL, unless a renewal moves them first."""
        if not self._settings.stops_on_loss:
            return NEVER, NEVER
        return self._replication.terms.deadlines()

    def clock_offset(self, deadline: float) -> ClockOffset:
        """Measured once for a launch."""
        if self._offset is None:
            self._offset = measure_offset(lambda: self._send_patiently(scripts.CLOCK, deadline))
        return self._offset

    def acquire(self, deadline: float) -> Acquired | Refusal:
        """If the lease is acquired, at least half of it is left."""
        reply = self._ask_with_retries(deadline)
        give_up_at = min(clock() + LONGEST_SETTLING, deadline)
        while isinstance(reply, Settling):
            if clock() >= give_up_at:
                raise Unreachable("Redis has only just restarted or failed over, and there is no time to wait for it")
            pause(min(reply.wait, ASK_AGAIN_WHILE_SETTLING))
            reply = self._ask_with_retries(deadline)
        if not isinstance(reply, (Acquired, *_REFUSALS)):
            raise unexpected(reply)
        return reply

    def acquire_at_once(self) -> Reply:
        """One short try, for a launch that has another lease to renew. After an error, the next try goes on from it."""
        sent = clock()
        deadline = sent + min(QUICK_CALL, self._settings.lease / 4)
        reply = self._send_quickly(scripts.ACQUIRE, self._request, deadline)
        if isinstance(reply, Acquired):
            try:
                self._accept(reply, sent, deadline)
                self._refuse_late_grant(sent)
            except Unreachable:
                self.let_go_at_once()
                raise
        if isinstance(reply, Held) and reply.holder:
            self._request = self._request.replace(seen_fence=reply.holder.fence)
        if isinstance(reply, (Claimed, InGrace)):  # Redis grants nothing more to this token, as after a reset.
            self._request = self._request.replace(token=new_token())
        return reply

    def announce(self, phase: Phase, attempt: int) -> None:
        """The renewals carry it."""
        self._request = self._request.replace(phase=phase, attempt=attempt)

    def confirm_start(self) -> bool:
        """One short try. Only after True may a job start whose request was `is_unstarted`."""
        term_at = self.deadlines()[0]
        deadline = min(clock() + min(QUICK_CALL, self._settings.lease / 4), term_at)
        request = self._request.replace(is_unstarted=False)
        try:
            reply = self._send_quickly(scripts.RENEW, request, deadline)
        except RedisTrouble:
            return False
        # Past its lease, another host may have run the tick, and Redis may have forgotten that.
        if not isinstance(reply, Renewed) or clock() >= term_at:
            return False
        self._request = request
        return True

    def renew(self) -> Renewed | Revoked | Lost | NotRenewed:
        kill_at = self.deadlines()[1]
        # If the watchdog has died, the guard must be free in time to kill the job.
        deadline = min(clock() + QUICK_CALL, kill_at)
        try:
            return self.renew_or_raise(deadline)
        except Unreachable as error:
            if self._settings.stops_on_loss:
                self._replication.extend_while_master_is_silent(deadline)
            return NotRenewed(error=error)
        except RedisTrouble as error:
            return NotRenewed(error=error)

    def renew_or_raise(self, deadline: float) -> Renewed | Revoked | Lost:
        sent = clock()
        reply = self._send_quickly(scripts.RENEW, self._request, deadline)
        if not isinstance(reply, (Renewed, Revoked, Lost)):
            raise unexpected(reply)
        if isinstance(reply, Renewed):
            self._replication.count_grant(sent, reply.replicas, deadline)
        return reply

    def release(self, outcome: Outcome, exit_code: int, attempts: int = 1) -> None:
        self._end(self._request.replace(outcome=outcome, exit_code=exit_code, attempts=attempts))

    def give_back(self, launch: Run | None = None) -> None:
        """For a job that never started. Another launch may do better with its tick."""
        request = self._request
        if launch:
            request = request.replace(unstarted_as=launch.outcome, exit_code=launch.exit_code, cause=launch.cause)
            request = request.replace(note=as_stored(launch.note))
        self._end(request)
        self._request = self._request.replace(token=new_token())  # Redis grants nothing more to the old one.

    def review(self, until: int, depth: int, waited: Run | None = None) -> KeyStatus:
        """One short try. From now on, the missed ticks up to `until` count as told."""
        request = self._request.replace(closes=until, depth=depth, host_time=host_time())
        request = request.replace(note=as_stored(waited.note)) if waited else request
        deadline = clock() + min(QUICK_CALL, self._settings.lease / 8)
        return expect(Status, self._send_quickly(scripts.REVIEW, request, deadline)).key

    def let_go_at_once(self) -> None:
        self._send_quickly(scripts.RELEASE, self._request, clock() + QUICK_CALL)
        self._request = self._request.replace(token=new_token())

    def _end(self, request: Request) -> None:
        """Outlasts a failover: a lock that stays would cost the next tick, and an unrecorded tick could run again."""
        deadline = clock() + min(self._settings.lease, LONGEST_RELEASE)
        wait = 0.05
        while True:
            try:
                expect(Released, self._send_quickly(scripts.RELEASE, request, clock() + QUICK_CALL))
                return
            except Unreachable:
                if clock() + wait >= deadline:
                    raise
            pause(wait)
            wait = min(2 * wait, 1.0)

    def _ask_with_retries(self, deadline: float) -> Reply:
        return self._link.with_retries(lambda: self._ask_for_lock(deadline), deadline)

    def _ask_for_lock(self, deadline: float) -> Reply:
        if self._request.tick and self._settings.max_skew:
            self.clock_offset(deadline).refuse_beyond(self._settings.max_skew)
        sent = clock()
        self._request = self._request.replace(host_time=host_time())
        reply = self._send_patiently(scripts.ACQUIRE, deadline)
        if isinstance(reply, Acquired):
            try:
                self._accept(reply, sent, NEVER)
            except Unreachable:
                self.give_back()
                raise
            self._refuse_late_grant(sent)
        return reply

    def _accept(self, grant: Acquired, sent: float, deadline: float) -> None:
        self._request = self._request.replace(
            fence=grant.fence, since=grant.since, attempt=grant.attempt, losses=grant.losses
        )
        self._replication.is_cluster = grant.is_cluster
        self._replication.count_grant(sent, grant.replicas, deadline)

    def _refuse_late_grant(self, sent: float) -> None:
        took = clock() - sent
        term_at = self.deadlines()[0]
        first_renewal_ends = clock() + self.renew_every + self._replication.replica_wait
        if took > self._settings.lease / 2 or term_at < first_renewal_ends:
            raise Unreachable(f"Redis took {took:.1f} s to answer, and the lock would expire too soon")

    def _send_patiently(self, script: scripts.Script, deadline: float) -> Reply:
        return self._link.run(script, self._keys, self._request, self._settings.redis_timeout, deadline)

    def _send_quickly(self, script: scripts.Script, request: Request, deadline: float) -> Reply:
        return self._link.run(script, self._keys, request, self._replication.quick_answer, deadline)
