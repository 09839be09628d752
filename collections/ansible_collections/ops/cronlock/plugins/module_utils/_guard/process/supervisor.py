"""The guard's side of a run: starts the watchdog, passes signals on, and stands in if it dies."""

from __future__ import annotations

import os

from ..._model.errors import GuardError
from ..._model.record import TYPE_CHECKING
from ..._model.text import printable
from ..._store.processes import STOP_SIGNAL, send
from ..._store.system import NEVER, WARNING, clock, on_terminal, pause, readable, say, signal, syslog
from . import kernel
from .command import GUARD_DIED, STOP_REASONS, Command, Ending
from .kernel import SHORTEST_CHECK, Stop, reap
from .watchdog import ENDING_SIGNALS, IN_BACKGROUND, Deadlines, Watchdog

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable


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
    """A running job. If this process dies, the watchdog stops the job.

    The watchdog calls `orphaned` at the end of a run that outlasts this process, whether that died or returned.
    """

    def __init__(
        self, command: Command, orphaned: Callable[[Ending], object], term_at: float = NEVER, kill_at: float = NEVER
    ) -> None:
        self.is_in_background = False
        self._was_interrupted = False
        self._has_ended = False
        self._ending: Ending | None = None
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
                ending = self._watch(command, guard, orders, report, mask)
                if ending is not None:
                    orphaned(ending)
            except Exception as error:
                _report_failure(command, error)
            finally:
                os._exit(0)
        os.close(orders)
        os.close(report)
        self._forwarded = [number for number in FORWARDED_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        for number in self._forwarded:
            signal.signal(number, self._forward)
        # The watchdog changed state. If someone froze it, it must go on.
        signal.signal(signal.SIGCHLD, lambda number, frame: send(self._watchdog, signal.SIGCONT))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def move_deadlines(self, term_at: float, kill_at: float) -> None:
        self._lease.move(term_at, kill_at)
        say(f"lease {term_at} {kill_at}", self._orders)

    def stop(self) -> None:
        """End the job on an operator's word."""
        send(self._watchdog, STOP_SIGNAL)

    def kill_command(self) -> None:
        say(f"signal {signal.SIGKILL:d}", self._orders)

    def ends_by(self, deadline: float) -> bool:
        """It also returns, with False, when the job goes into the background."""
        if not self._has_ended and readable([self._report], deadline):
            self._read_report()
        return self._has_ended

    def wait(self) -> Ending:
        while not self._has_ended:
            self._read_report()
        ending = self._ending
        if ending and not ending.lingers:
            os.waitpid(self._watchdog, 0)  # It holds the lock too.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        ending = ending or self._stop_in_place_of_watchdog()
        for number in self._forwarded:
            signal.signal(number, signal.SIG_DFL)
        self._lease.cancel()
        os.close(self._orders)
        os.close(self._report)
        # On a terminal, Ctrl-C goes to the job alone.
        is_cancelled = on_terminal() and ending.exit_code == 128 + signal.SIGINT
        return ending.replace(was_interrupted=self._was_interrupted or is_cancelled)

    def _forward(self, number: int, frame: object) -> None:
        if number in ENDING_SIGNALS:
            self._was_interrupted = True
        say(f"signal {number}", self._orders)

    def _read_report(self) -> None:
        lines = os.read(self._report, 256).decode().splitlines()
        if not lines:  # The watchdog has died without a word.
            self._has_ended = True
        for line in lines:
            if line == IN_BACKGROUND:
                self.is_in_background = True
                continue
            exit_code, lingers, reason = line.split(" ")
            self._ending = Ending(exit_code=int(exit_code), reason=STOP_REASONS.get(reason), lingers=lingers == "1")
            self._has_ended = True

    def _watch(self, command: Command, guard: int, orders: int, report: int, mask: Iterable[int]) -> Ending | None:
        """In the watchdog's process. Returns the ending if no guard is left to deal with it."""
        try:
            lease = Deadlines(self._lease.term_at, self._lease.kill_at)
            return Watchdog(command, lease, guard, orders, report).run(mask)
        except Exception as error:
            _report_failure(command, error)
            return None if os.getppid() == guard else self._stop_in_place_of_watchdog()

    def _stop_in_place_of_watchdog(self) -> Ending:
        stop = Stop(None)
        while reap()[1]:
            pause(min(stop.advance(self._lease.kill_at) - clock(), 5 * SHORTEST_CHECK))
        return Ending(exit_code=128 + signal.SIGKILL, reason=GUARD_DIED)


def _report_failure(command: Command, error: Exception) -> None:
    text = f"the watchdog failed: {type(error).__name__}: {printable(str(error))}"
    say(f"{command.guard}: {text}")
    syslog(command.guard, WARNING, text)  # A watchdog that lingers has no streams.
