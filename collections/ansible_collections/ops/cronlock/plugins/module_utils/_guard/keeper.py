"""Keeps a launch's locks alive, while its job runs and while it waits for its turn or its next attempt."""

from __future__ import annotations

from .._model.journal import IN_BACKGROUND, RUNNING, WAITING_FOR_GROUP
from .._model.record import TYPE_CHECKING
from .._store.system import NEVER, clock
from .context import Denied, Granted
from .due import Due
from .process.command import GROUP, SIGNALLED, Command
from .process.supervisor import Supervisor

if TYPE_CHECKING:
    from collections.abc import Callable

    from .context import Context, Lock
    from .process.command import Ending


LOOK_EVERY = 0.5


class Keeper:
    def __init__(self, guard: str, own_lock: Lock, orphaned: Callable[[Ending], object]) -> None:
        self.locks = [own_lock]
        self._guard = guard
        self._orphaned = orphaned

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
            while not has_ended and clock() < until and not is_ready():
                has_ended = self._keep(supervisor, min(until, clock() + LOOK_EVERY))
        finally:
            supervisor.kill_command()
            ending = supervisor.wait()
        if ending.reason:
            return ending
        return ending.replace(reason=SIGNALLED) if has_ended or ending.was_interrupted else None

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
            guard=self._guard,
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
