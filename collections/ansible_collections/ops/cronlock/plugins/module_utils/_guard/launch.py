"""The life of a launch that is due, under either guard: lock, wait for the group, run, try again, release, report."""

from __future__ import annotations

import time

from .._model import history
from .._model.errors import GuardError
from .._model.job import AUTO
from .._model.journal import RUNNING, WAITING_TO_RETRY
from .._model.record import TYPE_CHECKING
from .._model.text import duration, printable, utc
from .._store.system import NEVER, clock, on_terminal, pause, say
from .context import Denied, Granted, NotDue
from .due import CRON
from .keeper import Keeper, Turn
from .process.command import (
    DESCENDANTS,
    GROUP,
    HALTED,
    LEADER,
    NOT_EXECUTABLE,
    SIGNALLED,
    STOPPED,
    TIMED_OUT,
    Command,
    Ending,
)

if TYPE_CHECKING:
    from .context import Context
    from .process.command import Extent, Streams


SHORTEST_RUN = 1.0  # With less time than this, a job would be started only to be killed.
# These are meant for this guard, not for one that the job starts.
_NOT_PASSED_ON = (b"CRONLOCK_NOW", b"CRONLOCK_MISSED")

UNCOUNTED_ALERT_AGE = 3600
_CAUSES = {STOPPED: history.OPERATOR, HALTED: history.HALT}


class Launch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._job = context.job
        self._lock = context.lock
        self._reporters = context.reporters
        self._keeper = Keeper(context, self._finish_without_guard)
        self._attempts = 0
        self._may_run_again = False
        self._streams: Streams | None = None

    def run(self) -> int:
        """The guard's exit code. Raises GuardError if the lock gives no answer."""
        due = self._context.due
        if due.is_over:
            self._tell_of_missed_ticks()
            return 0
        answer = self._wait_for_leaders() or self._lock.acquire(due)
        if isinstance(answer, NotDue):
            return self._stand_back(answer)
        if isinstance(answer, Denied):
            return skip(self._context, answer)
        self._may_run_again = answer.may_run_again
        if due.caller == CRON and due.tick and self._job.tells_of_missed_ticks:
            self._tell_of_missed_ticks()
        obstacle = self._wait_for_turn(answer)
        if isinstance(obstacle, Denied):
            return self._give_up(obstacle)
        if obstacle:
            return self._finish(obstacle)
        self._reporters.started = time.time()
        if self._auto_timeout_at() - clock() < SHORTEST_RUN:
            return self._finish_too_late()
        self._streams = self._reporters.begin_run(is_watched=self._context.due.caller != CRON or on_terminal())
        try:
            return self._finish(self._run_attempts(answer))
        except GuardError as error:
            say(f"{self._job.guard}: {error}")
            if self._attempts > 1:
                return self._finish(Ending(exit_code=NOT_EXECUTABLE))
            return self._finish_unstarted(NOT_EXECUTABLE, str(error))

    def _wait_for_leaders(self) -> NotDue | None:
        """Nothing waits: cron launches the guard again in a minute."""
        due = self._context.due
        is_forced = due.is_again and not due.seen_start
        if not self._job.after or due.tick is None or is_forced:
            return None
        from .leaders import why_waiting  # Few jobs need it.

        why = why_waiting(self._context, due.tick)
        if why is None:
            return None
        if due.caller == CRON and not self._reporters.history.ends_with(due.tick, why):
            waited = self._reporters.run_until_now(history.WAITED, 0).replace(note=why)
            self._reporters.history.add(waited)
            self._tell_of_missed_ticks(waited)
        return NotDue(reason=why)

    def _tell_of_missed_ticks(self, waited: history.Run | None = None) -> None:
        missed = self._lock.newly_missed(self._context.due, waited)
        if missed:
            from .._model.ledger import describe_missed  # A plain job does without it.

            self._reporters.warn(describe_missed(missed))
            self._reporters.alarm(describe_missed(missed))

    def _wait_for_turn(self, granted: Granted) -> Denied | Ending | None:
        if self._context.group_lock is None:
            return None
        try:
            return Turn(self._context, self._context.group_lock, self._keeper).wait(granted.attempt)
        except GuardError as error:
            self._lock.give_back(self._reporters.run_until_now(history.MISSED, 0).replace(note=str(error)))
            raise

    def _run_attempts(self, granted: Granted) -> Ending:
        attempt = granted.attempt
        while True:
            ending = self._run_attempt(granted, attempt)
            retry_at = clock() + self._job.retry_delay
            if not self._may_try_again(ending, retry_at):
                return ending
            attempt += 1
            self._lock.announce(WAITING_TO_RETRY, attempt)
            stopped = self._keeper.wait(retry_at)
            if stopped and stopped.reason == HALTED:
                say(f"{self._job.label} is not tried again: {stopped.explanation}")
                return ending
            if stopped:
                return stopped.replace(exit_code=self._exit_code_of(ending))
            if not self._may_try_again(ending, clock()):  # The host may have been frozen meanwhile.
                return ending
            self._lock.announce(RUNNING, attempt)

    def _run_attempt(self, granted: Granted, attempt: int) -> Ending:
        self._attempts += 1
        command = self._command(granted, attempt)
        if self._attempts == 1:
            pause(min(self._job.sleep, command.timeout_at - clock()))
        if clock() >= command.timeout_at:
            return Ending(exit_code=0, reason=TIMED_OUT)
        return self._keeper.run(command, attempt)

    def _may_try_again(self, ending: Ending, start_at: float) -> bool:
        if ending.outcome not in (history.FAILED, history.TIMED_OUT) or self._attempts > self._job.retries:
            return False
        if ending.was_interrupted or self._keeper.has_lost_a_lock:
            return False
        timing = self._context.timing
        is_before_next_tick = timing is None or start_at < timing.last_start_at()
        return is_before_next_tick and start_at + SHORTEST_RUN < self._auto_timeout_at()

    def _command(self, granted: Granted, attempt: int) -> Command:
        job = self._job
        awaited, locked_for = self._extents()
        if job.timeout == AUTO:
            timeout_at = self._auto_timeout_at()
        else:
            timeout_at = clock() + job.timeout if job.timeout else NEVER
        is_inherited = (job.is_hand_written or job.lock_children) and not job.release_on_exit
        return Command(
            guard=job.guard,
            argv=self._context.setup.argv,
            environment=_environment_of_job(self._context.setup.environment, granted, attempt),
            directory=job.chdir,
            inherited_fd=granted.fd if is_inherited else None,
            awaited=awaited,
            locked_for=locked_for,
            timeout_at=timeout_at,
            streams=self._streams,
        )

    def _extents(self) -> tuple[Extent, Extent]:
        """How much of the job must be gone before the guard returns, and before the lock ends."""
        job = self._job
        if job.release_on_exit:
            return LEADER, LEADER
        # The originals return as soon as the command itself has ended.
        awaited: Extent = LEADER if job.is_hand_written else GROUP
        locked_for: Extent = DESCENDANTS if job.lock_children else GROUP
        if self._lock.needs_guard and not job.lock_children:
            return awaited, awaited
        if self._lock.needs_guard or job.retries or job.lock_group:
            return locked_for, locked_for
        return awaited, locked_for

    def _auto_timeout_at(self) -> float:
        timing = self._context.timing
        if timing is None or self._job.timeout != AUTO:
            return NEVER
        due = self._context.due
        claims_tick = self._job.claims_ticks and due.tick is not None and not due.is_past
        return timing.auto_timeout_at(claims_tick)

    def _exit_code_of(self, ending: Ending) -> int:
        return self._context.setup.exit_codes.timeout if ending.reason == TIMED_OUT else ending.exit_code

    def _finish(self, ending: Ending) -> int:
        exit_code = self._exit_code_of(ending)
        if ending.lingers:  # The watchdog releases the lock and reports the run when that has really ended.
            return exit_code
        if not self._attempts:
            note = f"it was stopped before it had started: {ending.explanation}"
            say(f"{self._job.label} did not run: {note}")
            return self._finish_unstarted(exit_code, note, _CAUSES.get(ending.reason or "", ""))
        run = self._release_and_report(history.LOCK_LOST if self._is_cut_short(ending) else ending.outcome, exit_code)
        if ending.reason:
            say(f"{self._job.label} was stopped after {duration(run.ended - run.started)}: {ending.explanation}")
        return exit_code

    def _is_cut_short(self, ending: Ending) -> bool:
        """Whether it is to start again, as after a loss. A plain TERM cannot be told from a shutdown."""
        has_failed_of_signal = ending.was_interrupted and ending.outcome == history.FAILED
        is_by_cron = self._context.due.caller == CRON and not on_terminal()
        return self._may_run_again and is_by_cron and (has_failed_of_signal or ending.reason == SIGNALLED)

    def _finish_without_guard(self, ending: Ending) -> None:
        for lock in self._keeper.locks:
            lock.recover_from_dead_guard()
        self._finish(ending)

    def _finish_too_late(self) -> int:
        note = "--timeout=auto ends it shortly before its next tick, and no time was left once it had its lock"
        say(f"{self._job.label} did not run: {note}. Look for a late cron, a slow config file or a slow Redis")
        return self._finish_unstarted(self._context.setup.exit_codes.timeout, note)

    def _finish_unstarted(self, exit_code: int, note: str, cause: str = "") -> int:
        launch = self._reporters.run_until_now(history.MISSED, exit_code).replace(note=note, cause=cause)
        self._reporters.history.add(launch)
        for group_lock in self._keeper.locks[1:]:
            group_lock.release(launch)
        self._lock.give_back(launch)
        self._reporters.hand_out(launch)
        return exit_code

    def _release_and_report(self, outcome: history.Outcome, exit_code: int) -> history.Run:
        # The run ends here: a release may wait half a minute for Redis.
        run = self._reporters.run_until_now(outcome, exit_code).replace(attempts=max(self._attempts, 1))
        self._reporters.history.add(run)  # Whoever has the lock next must find it there.
        for lock in reversed(self._keeper.locks):
            lock.release(run)
        self._reporters.hand_out(run)
        return run

    def _stand_back(self, answer: NotDue) -> int:
        is_by_cron = self._context.due.caller == CRON
        if answer.is_alarming:
            self._reporters.warn(f"did not run: {answer.reason}")
            self._reporters.alarm(f"did not run: {answer.reason}")
        elif not is_by_cron or on_terminal():
            say(f"{self._job.label} did not run: {answer.reason}")
        return 0 if is_by_cron else self._context.setup.exit_codes.not_run

    def _give_up(self, denied: Denied) -> int:
        reason = denied.reason()
        denied = denied.replace(reason=lambda: reason, is_noted=True, cause=history.OTHER_JOB)
        self._lock.give_back(_record_of(self._context, denied))
        return skip(self._context, denied)


def _environment_of_job(given: dict[bytes, bytes], granted: Granted, attempt: int) -> dict[bytes, bytes]:
    environment = {name: value for name, value in given.items() if name not in _NOT_PASSED_ON}
    environment[b"CRONLOCK_ATTEMPT"] = b"%d" % attempt
    if granted.fence is not None:
        environment[b"CRONLOCK_FENCE"] = b"%d" % granted.fence
        environment.pop(b"CRONLOCK_TICK", None)
    if granted.tick is not None:
        environment[b"CRONLOCK_TICK"] = b"%d" % granted.tick
    return environment


def _record_of(context: Context, denied: Denied) -> history.Run:
    launch = context.reporters.run_until_now(denied.outcome, context.setup.exit_code_for(denied))
    return launch.replace(note=denied.reason() if denied.is_noted else "", cause=denied.cause)


def skip(context: Context, denied: Denied) -> int:
    """The guard's exit code."""
    launch = _record_of(context, denied)
    repeated = _earlier_launch_for_this_tick(context) if denied.is_tick_claimed else None
    context.reporters.record(launch, denied.skips)
    alarm = _alarm(context, denied)
    context.setup.explain(denied, was_reported=bool(alarm or repeated))
    if alarm:
        say(f"{context.job.label} {alarm}")
    if alarm and denied.outcome != history.MISSED:  # Its record has told the monitor what there is to tell.
        context.reporters.alarm(alarm)
    if repeated:
        _warn_of_disagreement(context, repeated)
    return launch.exit_code


def _alarm(context: Context, denied: Denied) -> str | None:
    if denied.outcome == history.MISSED:
        return f"did not run: {denied.reason()}"
    if denied.outcome == history.SUPERSEDED:
        last_two = context.reporters.history.read(depth=2)[-2:]
        is_again = len({run.tick for run in last_two if run.outcome == history.SUPERSEDED}) == 2
        advice = "Some host has another schedule: apply the job on all"
        return f"did not run, for the second time: {denied.reason()}. {advice}" if is_again else None
    limit = context.job.skips_until_stuck
    if denied.outcome != history.SKIPPED or denied.holder is None or not limit:
        return None
    if denied.is_first_behind_leftover is not None:
        return f"is stuck. It is held by {denied.holder()}" if denied.is_first_behind_leftover else None
    skips = context.reporters.history.skips_in_a_row() if denied.skips is None else denied.skips
    if skips == limit and denied.is_first_to_count:
        return f"is stuck: {skips} runs in a row were skipped. It is held by {denied.holder()}"
    if skips is None and denied.holder_age > UNCOUNTED_ALERT_AGE:
        return f"looks stuck, and its skips cannot be counted. It is held by {denied.holder()}"
    return None


def _earlier_launch_for_this_tick(context: Context) -> history.Run | None:
    if context.timing is None or context.job.is_gated:  # Cron launches a gated job many times for each tick.
        return None
    if on_terminal() or context.due.caller != CRON:
        return None
    return next(filter(context.timing.repeats, context.reporters.history.read()), None)


def _warn_of_disagreement(context: Context, earlier: history.Run) -> None:
    zone = printable(context.job.zone) or "the host's zone"
    context.reporters.warn(
        f"did not run: this host already launched it at {utc(earlier.launched)} for the same tick, "
        f"{utc(earlier.tick or 0)}. "
        f"If cron started both, runs are being lost: check that cron reads the schedule in {zone} (its daemon may "
        "have its own TZ), and that no RANDOM_DELAY is longer than the gap between runs. "
        f"{context.job.how_to_run_by_hand}"
    )
