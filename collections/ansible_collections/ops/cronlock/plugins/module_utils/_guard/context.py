"""What a launch is given: its lock, with the answers that it can get, and its guard's own ways."""

from __future__ import annotations

from .._model.errors import EXIT_CODES
from .._model.record import TYPE_CHECKING, Record
from .._store.system import NEVER

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._model.errors import ExitCodes
    from .._model.history import Outcome, Run
    from .._model.job import Job
    from .._model.journal import Journal, Phase
    from .._model.ledger import Evidence, Tick
    from .._store.record_files import JournalFile
    from .due import Due, Timing
    from .reporters import Reporters


class Granted(Record):
    tick: int | None = None  # The one that the run is for.
    attempt: int = 1  # Higher if the tick was lost before.
    may_run_again: bool = False  # If this run is lost.
    fence: int | None = None
    fd: int | None = None  # If the lock is a descriptor. It then lasts for as long as any process has that.


class Denied(Record):
    """The job should have run, and may not. That is recorded."""

    outcome: Outcome
    reason: Callable[[], str]  # Worked out on demand, as most skips say nothing.
    holder: Callable[[], str] | None = None
    holder_age: float = 0
    is_tick_claimed: bool = False
    cause: str = ""
    is_noted: bool = False  # The reason goes into the record.
    # For a lock that counts the skips of a whole fleet. Otherwise the host's own history counts them.
    skips: int | None = None
    is_first_to_count: bool = True
    # If a process that a run left behind makes the job stuck: whether this is the first skip that it causes.
    is_first_behind_leftover: bool | None = None


class NotDue(Record):
    """There is nothing for this launch to do. That is not recorded, and only a person is told why."""

    reason: str
    is_alarming: bool = False  # Then cron's mail and the monitor are told too.


class Standing(Record):
    """How a lock that we hold stands. The times are on `clock`."""

    renew_at: float = NEVER
    term_at: float = NEVER  # When the job gets TERM and KILL, unless a renewal comes first.
    kill_at: float = NEVER
    is_revoked: bool = False  # An operator wants the job stopped, by `kill_at`.
    is_lost: bool = False


class Lock:
    needs_guard: bool  # Else the watchdog can keep it for what a job leaves running, after the guard has returned.
    standing = Standing()
    is_paused = False  # For its whole fleet, since it was acquired.

    def acquire(self, due: Due) -> Granted | Denied | NotDue:
        """Takes the lock and claims the tick as one step. Raises GuardError if it cannot tell what became of them."""
        raise NotImplementedError

    def renew(self) -> None:
        """Called at `standing.renew_at`. It ends within a few seconds, raises nothing, and leaves a new `standing`."""

    def announce(self, phase: Phase, attempt: int) -> None:
        """Let whoever looks at the lock see what its holder is doing. It may take until the next renewal."""

    def newly_missed(self, due: Due, waited: Run | None = None) -> list[Tick]:
        """Return the missed ticks that no launch has told of, newest first. They then count as told. Raises nothing.

        `waited` is a launch that is not to acquire the lock, for the fleet's records.
        """
        raise NotImplementedError

    def evidence_of(self, leader: Evidence, journal: Journal, depth: int) -> Evidence:
        """Add what this kind of lock knows to what the host's files have of another job. Raises GuardError."""
        raise NotImplementedError

    def release(self, run: Run) -> None:
        raise NotImplementedError

    def give_back(self, launch: Run) -> None:
        """Release the lock for a job that never started. Its tick is free again."""
        raise NotImplementedError

    def recover_from_dead_guard(self) -> None:
        """Called in the watchdog, before that releases the lock in the guard's place."""


def waiting_tick_reason(when: str) -> str:
    return (
        f"its tick of {when} waits to be caught up, so a run by hand would double it. To run that tick now, give "
        "--missed, or cronlock_missed=true to run_now"
    )


class Setup:
    """All in which the two guards differ, once a launch is due."""

    job: Job
    argv: list[str]
    environment: dict[bytes, bytes]

    @property
    def exit_codes(self) -> ExitCodes:
        return EXIT_CODES[self.job.guard]

    def locks(
        self, timing: Timing | None, due: Due, journal: JournalFile | None, reporters: Reporters
    ) -> tuple[Lock, Lock | None]:
        """Return the job's lock and its group's."""
        raise NotImplementedError

    def exit_code_for(self, denied: Denied) -> int:
        return self.exit_codes.not_run

    def explain(self, denied: Denied, was_reported: bool) -> None:
        """Say why the job did not run, if the caller would want to know."""
        raise NotImplementedError


class Context(Record):
    setup: Setup
    timing: Timing | None
    due: Due
    lock: Lock
    group_lock: Lock | None
    reporters: Reporters

    @property
    def job(self) -> Job:
        return self.setup.job
