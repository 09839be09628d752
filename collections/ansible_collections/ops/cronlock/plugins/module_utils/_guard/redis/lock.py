"""cronlock's locks: a job's lease, which is claimed together with its tick, and a group's."""

from __future__ import annotations

import time

from ..._model import history
from ..._model.errors import RedisTrouble
from ..._model.journal import IN_BACKGROUND, MOST_LOSSES, Journal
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
    InGrace,
    Lost,
    NoTick,
    Paused,
    Revoked,
    Settling,
    Status,
    Superseded,
    TickWaits,
    Unproven,
    WasReset,
    expect,
    new_request,
)

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..._model.history import Run
    from ..._model.holders import KeyStatus
    from ..._model.job import Job
    from ..._model.journal import Phase
    from ..._model.ledger import Evidence, Ledger, Tick
    from ..._model.pauses import Pause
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
        self._link = Link(settings)
        self._earlier_pause = ""
        self._use_key(key, request)

    def _use_key(self, key: str, request: Request) -> None:
        self._name = printable(self._settings.prefix + key)
        self._lease = Lease(self._link, self._settings, key, request)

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
            self.is_paused = reply.paused_at not in ("", self._earlier_pause)
            self._hold_until_renewal(sent + self._lease.renew_every)

    def release(self, run: Run) -> None:
        try:
            self._lease.release(run.outcome, run.exit_code, run.attempts)
        except RedisTrouble as error:
            say(f"{self._job.label} has ended, but its lock stays until it expires: {error}")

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
        self.group = job.lock_group
        self._timing = timing
        self._tick = due.tick
        self._journal_file = journal
        self._journal = (journal.read() if journal else None) or Journal()
        self._own_history = own_history
        # A job that runs on without its lease is not gone when that ends, so a rerun would double it.
        self._reruns = job.rerun_if_lost and due.tick is not None and not due.is_past and settings.stops_on_loss
        self._is_unstarted = bool(job.lock_group and due.tick and settings.stops_on_loss)
        self._first_hand = (
            self._own_ledger(due) if due.tick and (job.is_entry or job.is_gated or due.caller != CRON) else None
        )
        super().__init__(job, job.key, settings, self._request(job, argv, settings, due))

    def _own_ledger(self, due: Due) -> Ledger:
        """Return what this host knows, which outlasts a Redis that forgets."""
        from ..._model.ledger import Ledger  # A line for the original does without it.

        return Ledger(self._own_history.evidence(due, self._journal), time.time())

    def _request(self, job: Job, argv: list[str], settings: Settings, due: Due) -> Request:
        of_ledger = {"ledger": job.ledger_name, "formerly": self._journal.formerly}
        command = redacted_command(argv)
        request = new_request(
            settings, due.tick, job.name, command, period=due.period, is_past=due.is_past, **of_ledger
        )
        request = request.replace(
            catches_up=bool(job.late_window and due.tick),
            is_late=due.is_late,
            is_asked_for=due.caller == FOR_MISSED_TICK,
            is_again=due.is_again,
            seen_start=due.seen_start,
            pauses=self._own_history.pause_log(),
            waiting_tick=str(due.waiting_tick or ""),
            reruns=self._reruns,
            is_unstarted=self._is_unstarted,
        )
        if not job.is_managed or not due.timeline.spans:
            return request
        present = due.timeline.spans[-1]
        request = request.replace(is_before_host=due.is_before_journal, times=present.times)
        if due.caller == CRON:
            request = request.replace(spans=present.line())
        if due.tick and self._first_hand:
            rivals = due.timeline.rivals_of(due.tick, due.timeline.span_of(due.tick) or present)
            started_rival = self._first_hand.start_in_period(due.tick, due.period)
            request = request.replace(rivals=tuple(map(str, rivals)), started_rival=started_rival or 0)
        return request

    def acquire(self, due: Due) -> Granted | Denied | NotDue:
        if self._has_run_here(due):
            return self._claimed(Claimed(skips=0, is_settled=True), due)
        self._tell(f"asking {self._settings.describe_redis()} for {self._name}")
        try:
            reply = self._lease.acquire(give_up_at(self._timing))
        except RedisTrouble:
            if due.is_late and self._has_heard_of_claim():
                return NotDue(reason=f"{self._its_tick()} was started on another host")
            remembered = self._own_history.pause_log()
            if due.caller == CRON and remembered and _open_pauses(remembered):
                return self._paused(remembered, due, doubt="Redis did not answer")
            raise
        if isinstance(reply, (Acquired, Held, Claimed, Paused)):
            self._own_history.remember_pauses(reply.pauses)
        if not isinstance(reply, Acquired):
            return self._refusal(reply, due)
        if due.is_late and self._timing and clock() > self._timing.last_start_at(due.latest_start):
            self._give_back(None)
            return self._missed("is missed, as the time to catch it up was over when Redis answered")
        self._begin_to_hold(reply.fence)
        self._earlier_pause = reply.paused_at
        # Hosts that a new name of the group has yet to reach must take turns with those that have it.
        self.group = reply.group or self.group
        may_run_again = self._reruns and reply.losses + 1 < MOST_LOSSES
        return Granted(tick=due.tick, attempt=reply.attempt, fence=reply.fence, may_run_again=may_run_again)

    def newly_missed(self, due: Due, waited: Run | None = None) -> list[Tick]:
        from ..._model.ledger import Ledger

        until = (due.tick or 0) if due.is_over else (due.tick or 0) - 1
        try:
            status = self._lease.review(until, due.depth, waited)
        except RedisTrouble:
            return []
        if due.is_over:
            self._note(lambda journal: journal.replace(closed=until))
        evidence = _with_fleet(self._own_history.evidence(due, self._journal), status, self._journal, due.depth)
        return Ledger(evidence, time.time()).newly_missed(until, status.ledger_of(self._job.ledger_name).closed)

    def evidence_of(self, leader: Evidence, journal: Journal, depth: int) -> Evidence:
        keys = keys_of(self._settings.prefix, leader.job.key)
        request = new_request(self._settings).replace(depth=depth)
        reply = self._link.run_with_retries(scripts.STATUS, keys, request, give_up_at(self._timing))
        return _with_fleet(leader, expect(Status, reply).key, journal, depth)

    def announce(self, phase: Phase, attempt: int) -> None:
        self._lease.announce(phase, attempt)
        if self.standing.renew_at != NEVER:
            self.standing = self.standing.replace(renew_at=clock())

    def may_start(self) -> bool:
        """For a member of a group. Until Redis knows of the start, it gives the tick to another if our lease ends."""
        if self._is_unstarted:
            self._is_unstarted = not self._lease.confirm_start()
        return not self._is_unstarted

    def release(self, run: Run) -> None:
        if not (self._reruns and run.outcome == history.LOCK_LOST):
            self._note_as_settled()
        super().release(run)

    def give_back(self, launch: Run) -> None:
        self._give_back(launch)

    def _give_back(self, launch: Run | None) -> None:
        try:
            self._lease.give_back(launch)
        except RedisTrouble as error:
            say(f"{self._job.label} did not run, and its lock stays until it expires: {error}")

    def reset(self) -> str:
        """Stop the holder, or else free the lock. Returns what was done."""
        keys = keys_of(self._settings.prefix, self._job.key)
        reply = self._link.run_with_retries(scripts.RESET, keys, new_request(self._settings), give_up_at(self._timing))
        holder = expect(WasReset, reply).holder
        if holder:
            return f"{self._name} will be free within 10 s. Stopping {holder}"
        return f"{self._name} is free"

    def _has_run_here(self, due: Due) -> bool:
        if self._first_hand is None or due.is_again or (due.caller == CRON and not self._job.is_entry):
            return False
        start = history.latest(self._own_launches(), history.STARTED_THE_JOB)
        return start is not None and not (self._reruns and start.outcome == history.LOCK_LOST)

    def _has_heard_of_claim(self) -> bool:
        return history.latest(self._own_launches(), (history.RAN_ELSEWHERE,)) is not None

    def _own_launches(self) -> list[Run]:
        runs = self._first_hand.evidence.runs if self._first_hand else ()
        return [run for run in runs if run.tick == self._tick]

    def _refusal(self, reply: Refusal, due: Due) -> Denied | NotDue:
        if isinstance(reply, TickWaits):
            return NotDue(reason=waiting_tick_reason(utc(due.waiting_tick or 0)))
        if isinstance(reply, Paused):
            return self._paused(reply.pauses, due, doubt="Redis had forgotten that" if reply.is_restored else "")
        if isinstance(reply, Unproven):
            return self._unproven(reply)
        if isinstance(reply, NoTick):
            self._note_as_settled()
            return NotDue(reason=f"{self._its_tick()} is from before the job")
        if isinstance(reply, Superseded):
            return self._superseded(reply, due)
        if isinstance(reply, GivenUp):
            return self._missed(f"was lost {reply.losses} times, and counts as failed").replace(outcome=history.FAILED)
        if isinstance(reply, Held):
            return self._held(reply, due)
        if isinstance(reply, Claimed):
            return self._claimed(reply, due)
        return self._in_grace(reply, due)

    def _in_grace(self, reply: InGrace, due: Due) -> Denied | NotDue:
        reason = f"it has just run, and {self._name} stays until {utc(reply.held_until)}"
        if due.is_past:
            return NotDue(reason=reason)
        return Denied(outcome=history.RAN_ELSEWHERE, reason=lambda: reason, skips=reply.skips)

    def _superseded(self, reply: Superseded, due: Due) -> Denied | NotDue:
        from ..._model.ledger import why_superseded

        superseded = why_superseded(reply.rival, reply.is_sure)
        if due.caller != CRON:
            return NotDue(reason=superseded)
        self._note_as_settled()
        return Denied(outcome=history.SUPERSEDED, reason=lambda: superseded, is_noted=True)

    def _paused(self, log: str, due: Due, doubt: str) -> NotDue:
        from ..._model.pauses import MOVED, describe_pauses

        pauses = _open_pauses(log)
        reason = f"it has been {describe_pauses(pauses, time.time())}"
        if all(pause.is_for(MOVED) for pause in pauses):
            reason = "other hosts have moved it to another Redis: give this host the same"
        elif doubt:
            advice = "Confirm that with `cronctl pause --fleet`, or lift it with `cronctl resume --fleet`"
            reason = f"as a host remembers it, {reason}, and {doubt}. {advice}"
        else:
            return NotDue(reason=reason)
        return NotDue(reason=reason, is_alarming=not due.is_late)

    def _held(self, reply: Held, due: Due) -> Denied | NotDue:
        holder = str(reply.holder) if reply.holder else _describe_original(reply.held_until)
        is_leftover = reply.holder is not None and reply.holder.phase == IN_BACKGROUND
        if is_leftover:
            holder += f"; {self._job.cure_for_leftovers}"
        reason = f"{self._name} is held by {holder}"
        if due.is_late or due.caller == FOR_MISSED_TICK:  # Only a tick's first launch counts as a skip.
            return NotDue(reason=reason)
        denied = Denied(
            outcome=history.SKIPPED,
            reason=lambda: reason,
            holder=lambda: holder,
            skips=reply.skips,
            is_first_to_count=reply.is_counted,
            cause=history.PAST_RUN if reply.is_behind_past_run else "",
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

    def _unproven(self, reply: Unproven) -> Denied | NotDue:
        if self._has_heard_of_claim():
            self._note_as_settled()
            return NotDue(reason=f"{self._its_tick()} was started on another host")
        why = "has lost data, restarted or failed over" if reply.has_info else "does not answer INFO"
        advice = self._job.how_to_run_in_doubt(self._tick or 0)
        doubt = self._missed(f"is not started, as Redis {why}, and cannot tell whether another host ran it. {advice}")
        return doubt.replace(cause=history.DOUBT)

    def _missed(self, why: str) -> Denied:
        self._note_as_settled()
        return Denied(outcome=history.MISSED, reason=lambda: f"{self._its_tick()} {why}", is_noted=True)

    def _its_tick(self) -> str:
        return f"its tick of {utc(self._tick or 0)}"

    def _note_as_settled(self) -> None:
        """So that later launches on this host need not ask Redis."""
        tick = self._tick
        if tick and self._job.is_gated:
            self._note(lambda journal: journal.with_tick(tick))

    def _note(self, change: Callable[[Journal], Journal]) -> None:
        try:
            if self._journal_file:
                self._journal_file.update(change)
        except OSError:
            return  # They will ask.


def _with_fleet(own: Evidence, status: KeyStatus, journal: Journal, depth: int) -> Evidence:
    from ..._model.evidence import with_fleet  # A line for the original does without it.

    def is_rival(name: str) -> bool:
        return bool(name) and own.job.pinned and not own.job.adopted

    return with_fleet(own, status, journal.former_names, is_rival, depth, time.time())


def _open_pauses(log: str) -> tuple[Pause, ...]:
    from ..._model.pauses import open_pauses  # It is slow to load, and few launches need it.

    return open_pauses(log)


def _describe_original(held_until: int) -> str:
    return f"the original cronlock on some host, until {utc(held_until)}"


class RedisGroupLock(LeasedLock):
    def __init__(self, job: Job, argv: list[str], settings: Settings, member: RedisLock) -> None:
        self._member = member
        self._group = job.lock_group
        request = new_request(settings, None, job.name, redacted_command(argv))
        self._request = request.replace(kind="group", grace=NO_GRACE)
        super().__init__(job, key_for_group(self._group), settings, self._request)

    def acquire(self, due: Due) -> Granted | Denied:
        """It neither waits nor raises: the launch asks again, and renews the job's own lease in between."""
        if self._group != self._member.group:
            self._group = self._member.group
            self._use_key(key_for_group(self._group), self._request)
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
        return Denied(outcome=history.SKIPPED, reason=lambda: f"its group '{printable(self._group)}' {why}")
