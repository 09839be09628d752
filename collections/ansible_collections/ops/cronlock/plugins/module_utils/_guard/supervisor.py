"""The guard's side of a run: starts the watchdog, passes signals on, and stands in if it dies."""

from __future__ import annotations

from . import kernel
from .base import NEVER, TYPE_CHECKING, GuardError, clock, os, pause, readable, say, signal
from .job import GUARD_DIED, NOT_EXECUTABLE, Ending, Job
from .processes import send
from .stopping import SHORTEST_CHECK, Stop, reap
from .watchdog import STOP_SIGNAL, Deadlines, Watchdog

if TYPE_CHECKING:
    from collections.abc import Callable

FORWARDED_SIGNALS = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
    signal.SIGCONT,
)


class Supervisor:
    """A running job. If this process dies, the watchdog stops the job and then calls `orphaned`."""

    def __init__(
        self, job: Job, orphaned: Callable[[Ending], object], term_at: float = NEVER, kill_at: float = NEVER
    ) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, it would discard the job's exit status.
        guard = os.getpid()
        try:
            kernel.adopt_orphans()
            self._lease = Deadlines(term_at, kill_at)
            orders, self._orders = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
            self._report, report = os.pipe()
            self._watchdog = os.fork()
        except OSError as error:
            raise GuardError(f"cannot start the job: {error}") from error
        if self._watchdog == 0:
            try:
                os.close(self._orders)
                ending = Watchdog(job, Deadlines(term_at, kill_at), guard, orders, report).run(mask)
                if ending is not None:
                    orphaned(ending)
            except OSError as error:
                say(f"{job.guard}: the watchdog failed: {error}")
                os._exit(NOT_EXECUTABLE)
            finally:
                os._exit(0)
        os.close(orders)
        os.close(report)
        self._forwarded = [number for number in FORWARDED_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        for number in self._forwarded:
            signal.signal(number, lambda number, frame: say(f"signal {number}", self._orders))
        # The watchdog changed state. If someone froze it, it must go on.
        signal.signal(signal.SIGCHLD, lambda number, frame: send(self._watchdog, signal.SIGCONT))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def move_deadlines(self, term_at: float, kill_at: float) -> None:
        self._lease.move(term_at, kill_at)
        say(f"lease {term_at} {kill_at}", self._orders)

    def stop(self, kill_at: float) -> None:
        """End the job on an operator's word."""
        send(self._watchdog, STOP_SIGNAL)
        self.move_deadlines(kill_at, kill_at)

    def ends_by(self, deadline: float) -> bool:
        return bool(readable([self._report], deadline))

    def wait(self) -> Ending:
        report = os.read(self._report, 256).decode()
        if report:
            exit_code, lingers, reason = report.rstrip("\n").split(" ")
            if lingers == "0":
                os.waitpid(self._watchdog, 0)  # It holds the lock too.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        ending = Ending(int(exit_code), reason) if report else self._stop_in_place_of_watchdog()
        for number in self._forwarded:
            signal.signal(number, signal.SIG_DFL)
        return ending

    def _stop_in_place_of_watchdog(self) -> Ending:
        stop = Stop(None)
        while reap()[1]:
            pause(min(stop.advance(self._lease.kill_at) - clock(), 5 * SHORTEST_CHECK))
        return Ending(128 + signal.SIGKILL, GUARD_DIED)
