"""Keeps a launch's locks alive, while its job runs and while it waits for its turn or its next attempt."""

from __future__ import annotations

from .._model.journal import IN_BACKGROUND, RUNNING, WAITING_FOR_GROUP
from .._model.record import TYPE_CHECKING
from .._store.system import NEVER, clock
from .context import Denied, Granted
from .due import CRON, Due
from .process.command import GROUP, HALTED, SIGNALLED, STOPPED, Command, Ending
from .process.supervisor import Supervisor

if TYPE_CHECKING:
    from collections.abc import Callable

    from .context import Context, Lock


LOOK_EVERY = 0.5
CRON_MAY_LAG = 5  # So long after a pause, it may still launch a line that it had read before.


class Keeper:
    def __init__(self, context: Context, orphaned: Callable[[Ending], object]) -> None:
        self.locks = [context.lock]
        self._context = context
        self._orphaned = orphaned
        self._earlier_halt = self._halted_at() if context.job.retries or context.job.lock_group else 0
        if context.due.caller == CRON and 0 <= context.reporters.started - self._earlier_halt < CRON_MAY_LAG:
            self._earlier_halt = 0

    @property
    def has_lost_a_lock(self) -> bool:
        return any(lock.standing.is_lost or lock.standing.is_revoked for lock in self.locks)

    def run(self, command: Command, attempt: int) -> Ending:
        """Raises GuardError if the command cannot be supervised."""
        supervisor = self._start(command)
        has_announced = False
        while not self._keep(supervisor, NEVER):
            if supervisor.is_in_background and not has_announced:
                self.locks[0].announce(IN_BACKGROUND, attempt)
                has_announced = True
        ending = supervisor.wait()
        if ending.lingers:
            self.locks[0].announce(IN_BACKGROUND, attempt)
        return ending

    def wait(self, until: float, is_ready: Callable[[], bool] = lambda: False) -> Ending | None:
        """Wait until that time, or until `is_ready`. Returns an ending if the launch was stopped meanwhile.

        A `sleep` takes the job's place, so that a stop, a signal and a lost lease act as they do on a job.
        """
        supervisor = self._start(self._sleep())
        has_ended = False
        try:
            while not has_ended and clock() < until and not self._is_halted() and not is_ready():
                has_ended = self._keep(supervisor, min(until, clock() + LOOK_EVERY))
        finally:
            supervisor.kill_command()
            ending = supervisor.wait()
        if ending.reason:
            return ending
        if has_ended or ending.was_interrupted:
            return ending.replace(reason=SIGNALLED)
        return self._last_look()

    def _last_look(self) -> Ending | None:
        """Ask once more, so that nothing starts after a pause has returned."""
        lock = self._context.lock
        if lock.standing.renew_at != NEVER:
            lock.renew()
        not_run = self._context.setup.exit_codes.not_run
        if lock.standing.is_revoked:
            return Ending(exit_code=not_run, reason=STOPPED)
        return Ending(exit_code=not_run, reason=HALTED) if self._is_halted() else None

    def _is_halted(self) -> bool:
        return self._context.lock.is_paused or self._halted_at() not in (0, self._earlier_halt)

    def _halted_at(self) -> float:
        journal = self._context.reporters.history.journal()
        return journal.halted_at if journal else 0

    def _start(self, command: Command) -> Supervisor:
        return Supervisor(command, self._orphaned, *self._deadlines())

    def _keep(self, supervisor: Supervisor, until: float) -> bool:
        """Wait for the next event, and renew what is due. Returns whether the command has ended."""
        if supervisor.ends_by(min(until, *(lock.standing.renew_at for lock in self.locks))):
            return True
        for lock in self.locks:
            if clock() < lock.standing.renew_at:
                continue
            lock.renew()
            if lock.standing.is_revoked:
                supervisor.stop()
            supervisor.move_deadlines(*self._deadlines())
        return False

    def _deadlines(self) -> tuple[float, float]:
        return min(lock.standing.term_at for lock in self.locks), min(lock.standing.kill_at for lock in self.locks)

    def _sleep(self) -> Command:
        return Command(
            guard=self._context.job.guard,
            argv=["sleep", "2147483647"],
            environment={},
            directory="",
            inherited_fd=None,
            awaited=GROUP,
            locked_for=GROUP,
            timeout_at=NEVER,
        )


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
        timing = self._context.timing
        return timing.last_start_at(self._context.due.latest_start) if timing else NEVER
