"""cronlock's locks: a job's lease, which is claimed together with its tick, and a group's."""

from __future__ import annotations

from ..._model import history
from ..._model.errors import RedisTrouble
from ..._model.journal import IN_BACKGROUND, WAITING_FOR_GROUP, Journal
from ..._model.keys import key_for_group, keys_of
from ..._model.record import TYPE_CHECKING
from ..._model.secrets import redacted_command
from ..._model.text import printable, utc
from ..._store.processes import KILL_DELAY
from ..._store.system import NEVER, clock, say
from ..context import Denied, Granted, Lock, NotDue, Standing, waiting_tick_reason
from ..due import CRON, FOR_MISSED_TICK, give_up_at
from . import scripts
from .lease import Lease, NotRenewed
from .link import Link
from .messages import (
    Acquired,
    Claimed,
    GivenUp,
    Held,
    Lost,
    Revoked,
    Settling,
    TickWaits,
    Unproven,
    WasReset,
    expect,
    new_request,
)

if TYPE_CHECKING:
    from ..._model.history import Outcome
    from ..._model.job import Job
    from ..._model.journal import Phase
    from ..._store.record_files import JournalFile
    from ..._store.settings import Settings
    from ..due import Due, Timing
    from ..reporters import History
    from .lease import Refusal
    from .messages import Request


RETRY_EVERY = 1.0

NO_GRACE = -1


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


class RedisLock(LeasedLock):
    def __init__(
        self,
        job: Job,
        argv: list[str],
        settings: Settings,
        timing: Timing | None,
        due: Due,
        journal: JournalFile | None,
        own_history: History,
    ) -> None:
        self._timing = timing
        self._tick = due.tick
        self._journal = journal
        self._own_history = own_history
        # A job that runs on without its lease is not gone when that ends, so a rerun would double it.
        self._reruns = job.rerun_if_lost and due.tick is not None and settings.stops_on_loss
        self._passes_tick_on = bool(job.lock_group and job.catch_up and due.tick and settings.stops_on_loss)
        self._is_unstarted = self._passes_tick_on
        self._is_waiting_for_group = False
        request = new_request(settings, due.tick, job.name, redacted_command(argv)).replace(
            catches_up=bool(job.catch_up and due.tick),
            is_late=due.is_late,
            is_asked_for=due.caller == FOR_MISSED_TICK,
            waiting_tick=str(due.waiting_tick or ""),
            reruns=self._reruns,
            is_unstarted=self._is_unstarted,
        )
        super().__init__(job, job.key, settings, request)

    def acquire(self, due: Due) -> Granted | Denied | NotDue:
        if due.is_late and due.has_lost_journal:
            return NotDue(reason=f"this host has lost its journal, and leaves {self._its_tick()} to the others")
        if due.caller == FOR_MISSED_TICK and self._has_run_here():
            return NotDue(reason=f"{self._its_tick()} has run already")
        self._tell(f"asking {self._settings.describe_redis()} for {self._name}")
        reply = self._lease.acquire(give_up_at(self._timing))
        if not isinstance(reply, Acquired):
            return self._refusal(reply, due)
        if due.is_late and self._timing and clock() > self._timing.last_start_at(self._job.catch_up):
            self.give_back("")
            return self._missed("the time to catch it up was over when Redis answered")
        self._begin_to_hold(reply.fence)
        return Granted(tick=due.tick, attempt=reply.attempt, fence=reply.fence)

    def announce(self, phase: Phase, attempt: int) -> None:
        self._is_waiting_for_group = phase == WAITING_FOR_GROUP
        self._lease.announce(phase, attempt)
        if self.standing.renew_at != NEVER:
            self.standing = self.standing.replace(renew_at=clock())

    def may_start(self) -> bool:
        """For a member of a group. Until Redis knows of the start, it gives the tick to another if our lease ends."""
        if self._is_unstarted:
            self._is_unstarted = not self._lease.confirm_start()
        return not self._is_unstarted

    def release(self, outcome: Outcome, exit_code: int, attempts: int = 1) -> None:
        # Even if Redis was told of the start: the watchdog may have ended the wait just before that.
        if self._passes_tick_on and self._is_waiting_for_group and outcome == history.LOCK_LOST:
            self.give_back("it lost its lock while it waited for its group")
            return
        if not self._may_run_again_after(outcome):
            self._note_as_settled()
        super().release(outcome, exit_code, attempts)

    def give_back(self, reason: str) -> None:
        try:
            self._lease.give_back(reason)
        except RedisTrouble as error:
            say(f"{self._job.label} did not run, and its lock stays until its lease runs out: {error}")

    def reset(self) -> str:
        """Stop the holder, or else free the lock. Returns what was done."""
        keys = keys_of(self._settings.prefix, self._job.key)
        reply = self._link.run_with_retries(scripts.RESET, keys, new_request(self._settings), give_up_at(self._timing))
        holder = expect(WasReset, reply).holder
        if holder:
            return f"{self._name} will be free within 10 s. Stopping {holder}"
        return f"{self._name} is free"

    def _may_run_again_after(self, outcome: Outcome) -> bool:
        return self._reruns and outcome == history.LOCK_LOST

    def _has_run_here(self) -> bool:
        """Redis may have lost the claim."""
        outcomes = [run.outcome for run in self._own_history.read() if run.launch and run.launch.tick == self._tick]
        return history.RAN in outcomes

    def _refusal(self, reply: Refusal, due: Due) -> Denied | NotDue:
        if isinstance(reply, TickWaits):
            return NotDue(reason=waiting_tick_reason(utc(due.waiting_tick or 0)))
        if isinstance(reply, Unproven):
            cause = "has lost data, restarted or failed over" if reply.has_info else "does not answer INFO"
            return self._missed(
                f"Redis {cause}, and has no proof that the tick has not run. If it has not, run it with --missed"
            )
        if isinstance(reply, GivenUp):
            self._note_as_settled()
            given_up = f"{self._its_tick()} was lost {reply.losses} times, and counts as failed"
            return Denied(outcome=history.FAILED, reason=lambda: given_up, is_noted=True)
        if isinstance(reply, Held):
            return self._held(reply, due)
        if isinstance(reply, Claimed):
            return self._claimed(reply, due)
        reason = f"it has just run, and {self._name} stays until {utc(reply.held_until)}"
        return Denied(outcome=history.RAN_ELSEWHERE, reason=lambda: reason, skips=reply.skips)

    def _held(self, reply: Held, due: Due) -> Denied | NotDue:
        holder = str(reply.holder) if reply.holder else _describe_original(reply.held_until)
        is_leftover = reply.holder is not None and reply.holder.phase == IN_BACKGROUND
        if is_leftover:
            holder += f"; {self._job.cure_for_leftovers}"
        reason = f"{self._name} is held by {holder}"
        if due.is_late:  # A tick's first launch has counted its skip.
            return NotDue(reason=reason)
        denied = Denied(
            outcome=history.SKIPPED,
            reason=lambda: reason,
            holder=lambda: holder,
            skips=reply.skips,
            is_first_to_count=reply.is_counted,
        )
        if is_leftover and self._job.is_stuck_behind_leftovers:
            return denied.replace(is_first_behind_leftover=reply.is_first_behind_leftover)
        return denied

    def _claimed(self, reply: Claimed, due: Due) -> Denied | NotDue:
        if reply.is_settled:
            self._note_as_settled()
        if due.is_late or due.caller != CRON:
            return NotDue(reason=f"{self._its_tick()} has run already")
        return Denied(
            outcome=history.RAN_ELSEWHERE,
            reason=lambda: f"this tick has run already. {self._job.how_to_run_by_hand}",
            is_tick_claimed=True,
            skips=reply.skips,
        )

    def _missed(self, why: str) -> Denied:
        self._note_as_settled()
        return Denied(outcome=history.MISSED, reason=lambda: f"{self._its_tick()} is missed, as {why}", is_noted=True)

    def _its_tick(self) -> str:
        return f"its tick of {utc(self._tick or 0)}"

    def _note_as_settled(self) -> None:
        """So that later launches on this host need not ask Redis."""
        tick = self._tick
        if self._journal is None or self._timing is None or tick is None:
            return
        fresh = Journal(since=self._timing.launched)
        try:
            self._journal.update(lambda journal: (journal or fresh).with_tick(tick))
        except OSError:
            return  # They will ask.


def _describe_original(held_until: int) -> str:
    return f"the original cronlock on some host, until {utc(held_until)}"


class RedisGroupLock(LeasedLock):
    def __init__(self, job: Job, argv: list[str], settings: Settings, member: RedisLock) -> None:
        self._member = member
        request = new_request(settings, None, job.name, redacted_command(argv)).replace(kind="group", grace=NO_GRACE)
        super().__init__(job, key_for_group(job.lock_group), settings, request)

    def acquire(self, due: Due) -> Granted | Denied:
        """It neither waits nor raises: the launch asks again, and renews the job's own lease in between."""
        try:
            reply = self._lease.acquire_at_once()
            if isinstance(reply, Acquired) and not self._member.may_start():
                self._lease.let_go_at_once()
                return self._denial("was free, but Redis did not confirm the job's own lock")
        except RedisTrouble as error:
            return self._denial(f"could not be locked: {error}")
        if isinstance(reply, Acquired):
            self._begin_to_hold(reply.fence)
            return Granted(fence=reply.fence)
        if isinstance(reply, Held) and reply.holder:
            job = f"job '{printable(reply.holder.name)}', " if reply.holder.name else ""
            holder = job + str(reply.holder)
            return self._denial(f"is held by {holder}").replace(holder=lambda: holder)
        if isinstance(reply, Settling):
            return self._denial("could not be locked: Redis has only just restarted, failed over or lost data")
        return self._denial("is held by a run that Redis cannot name")

    def _denial(self, why: str) -> Denied:
        return Denied(outcome=history.SKIPPED, reason=lambda: f"its group '{printable(self._job.lock_group)}' {why}")
