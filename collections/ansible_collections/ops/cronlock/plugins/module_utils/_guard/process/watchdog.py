"""The job's parent. It enforces every deadline, and does nothing that could block.

The guard sends it lines over one pipe: `signal NUMBER`, or `lease TERM_AT KILL_AT`. The end of that
pipe means that the guard is dead. Over another pipe it answers `EXIT_CODE LINGERS REASON`, and before that
`background` if the command has ended while its lock is kept for what it left running.
"""

from __future__ import annotations

import os

from ..._model.record import TYPE_CHECKING
from ..._store.processes import STOP_SIGNAL, WATCHDOG_NAME, descendants, rename, send
from ..._store.system import NEVER, clock, readable, say, signal
from . import kernel
from .command import (
    DESCENDANTS,
    GUARD_DIED,
    LEADER,
    LEASE_ENDED_BEFORE_START,
    LOCK_LOST,
    NOT_EXECUTABLE,
    SIGNALLED,
    STOPPED,
    TIMED_OUT,
    Command,
    Ending,
    execute,
    exit_code_of,
)
from .kernel import Stop, Terminal, next_check, reap

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .command import Extent, StopReason


ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
HEARD_SIGNALS = (signal.SIGCHLD, signal.SIGCONT, signal.SIGTERM, STOP_SIGNAL)
ZOMBIE_CHECK_INTERVAL = 10.0
IN_BACKGROUND = "background"


class Deadlines:
    """When a job must be gone because its lease is about to run out."""

    def __init__(self, term_at: float, kill_at: float) -> None:
        self.term_at = term_at
        self.kill_at = kill_at
        self._timer = None
        if term_at != NEVER:
            from .wake_timer import WakeTimer  # Only leases need it, and solo must start quickly.

            self._timer = WakeTimer()
            self._timer.set(term_at)

    def move(self, term_at: float, kill_at: float) -> None:
        self.term_at = term_at
        self.kill_at = kill_at
        if self._timer is not None and term_at != NEVER:
            self._timer.set(term_at)

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()


class Watchdog:
    def __init__(self, command: Command, lease: Deadlines, guard: int, orders: int, report: int) -> None:
        self._command = command
        self._lease = lease
        self._guard = guard
        self._orders: int | None = orders
        self._report: int | None = report
        self._terminal = Terminal(os.getpgrp())
        self._tripwire = kernel.Tripwire()
        self._leader = 0
        self._group_exists = True
        self._exit_code: int | None = None
        self._leader_ended_at = NEVER
        self._zombie_check_at = NEVER
        self._asked_to_end = False
        self._has_mentioned_background = False
        self._stop: Stop | None = None
        self._reason: StopReason | None = None

    def run(self, job_mask: Iterable[int]) -> Ending | None:
        """See the job through. Returns its ending if the guard is no longer there to be told."""
        os.setpgid(0, 0)  # Out of reach of a signal to the guard's group.
        kernel.adopt_orphans()
        rename(WATCHDOG_NAME)  # So that `pkill -9 solo` leaves someone to stop the job.
        if clock() >= self._lease.term_at:
            self._exit_code = LEASE_ENDED_BEFORE_START
            self._reason = LOCK_LOST
            return self._tell_guard(lingers=False)
        self._start(job_mask)
        for fd in set(self._command.streams or ()):  # If we linger, we must not be what keeps the output open.
            os.close(fd)
        signals = _listen_for_signals()
        while True:
            has_children = self._collect_children()
            if self._is_gone(self._command.locked_for, has_children):
                self._tripwire.disarm()
                return self._tell_guard(lingers=False)
            self._mention_background()
            if self._report is not None and self._is_gone(self._command.awaited, has_children):
                self._linger()
            watched = [signals] if self._orders is None else [signals, self._orders]
            for fd in readable(watched, self._enforce_deadlines()):
                if fd == signals:
                    self._handle_signals(os.read(signals, 256))
                else:
                    self._handle_orders(os.read(fd, 1 << 16))

    def _start(self, job_mask: Iterable[int]) -> None:
        self._leader = os.fork()
        if self._leader:
            try:
                os.setpgid(self._leader, self._leader)
            except OSError:
                return  # The job got there first.
            return
        code = NOT_EXECUTABLE
        try:
            os.setpgid(0, 0)
            self._tripwire.arm(os.getpid())
            self._terminal.lend_if_interactive(os.getpid())
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these for itself.
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, job_mask)
            code = execute(self._command)
        except Exception as error:
            say(f"{self._command.guard}: cannot start the job: {error}")
        finally:
            os._exit(code)

    def _collect_children(self) -> bool:
        statuses, has_children = reap()
        status = statuses.get(self._leader) if self._exit_code is None else None
        if status is not None and os.WIFSTOPPED(status):
            self._terminal.job_stopped(self._leader, os.WSTOPSIG(status))
        elif status is not None:
            self._exit_code = exit_code_of(status)
            self._leader_ended_at = clock()
            self._zombie_check_at = clock() + 1
            # What a killed job leaves behind is unfinished work, not a service that it started.
            if os.WIFSIGNALED(status):
                self._asked_to_end = True
        if self._exit_code is not None:
            self._group_exists = self._group_exists and has_children and self._group_has_live_member()
            if self._asked_to_end and has_children:
                self._begin_stop(None)
        return has_children

    def _group_has_live_member(self) -> bool:
        # A stop waits for every child anyway, and its KILL must not wait while all the host's processes are read.
        if self._stop is not None or clock() < self._zombie_check_at:
            return send(-self._leader, 0)
        # A zombie that some daemon never collects would keep the group, and so the lock, for ever.
        self._zombie_check_at = clock() + ZOMBIE_CHECK_INTERVAL
        return any(process.group == self._leader for process in descendants())

    def _is_gone(self, extent: Extent, has_children: bool) -> bool:
        if self._exit_code is None:
            return False
        if self._stop is not None or extent == DESCENDANTS:
            return not has_children
        return extent == LEADER or not self._group_exists

    def _enforce_deadlines(self) -> float:
        """Returns when to look again."""
        if clock() >= self._lease.term_at:
            self._begin_stop(LOCK_LOST)
        if clock() >= self._command.timeout_at:
            self._begin_stop(TIMED_OUT)
        if self._stop is not None:
            return self._stop.advance(self._lease.kill_at)
        next_deadline = min(self._lease.term_at, self._command.timeout_at)
        if self._exit_code is not None and self._group_exists:  # No event tells when a group becomes empty.
            return min(next_deadline, next_check(self._leader_ended_at))
        return next_deadline

    def _begin_stop(self, reason: StopReason | None) -> None:
        if self._stop is None:
            self._reason = reason
            self._stop = Stop(self._leader if self._group_exists else None)

    def _handle_signals(self, numbers: bytes) -> None:
        if STOP_SIGNAL in numbers:
            self._begin_stop(STOPPED)
            # If it was being stopped already, it would have had another attempt.
            if self._reason in (None, TIMED_OUT, SIGNALLED):
                self._reason = STOPPED
        elif signal.SIGTERM in numbers:
            self._forward(signal.SIGTERM)

    def _handle_orders(self, data: bytes) -> None:
        if not data:
            self._orders = None
            self._begin_stop(GUARD_DIED)
        for line in data.splitlines():
            kind, *values = line.split()
            if kind == b"lease":
                self._lease.move(float(values[0]), float(values[1]))
            else:
                self._forward(int(values[0]))

    def _forward(self, number: int) -> None:
        if number in ENDING_SIGNALS:
            self._asked_to_end = True
        if number == signal.SIGCONT:
            self._terminal.guard_resumed(self._leader)
        elif number in ENDING_SIGNALS and self._exit_code is not None:
            self._begin_stop(SIGNALLED)  # The command has ended, so its exit code cannot tell of this.
        elif self._group_exists:
            send(-self._leader, number)
            if number in ENDING_SIGNALS:
                send(-self._leader, signal.SIGCONT)  # A frozen job cannot act on it otherwise.

    def _mention_background(self) -> None:
        if self._exit_code is None or self._stop is not None or self._has_mentioned_background:
            return
        self._has_mentioned_background = True
        if self._report is not None:
            say(IN_BACKGROUND, self._report)

    def _linger(self) -> None:
        """Let the guard return to its caller, and keep the lock for what the job left running."""
        self._tell_guard(lingers=True)
        self._orders = None
        nowhere = os.open("/dev/null", os.O_RDWR)
        for fd in (0, 1, 2):
            os.dup2(nowhere, fd)

    def _tell_guard(self, lingers: bool) -> Ending | None:
        report = self._report
        self._report = None
        if report is None:  # The guard returned when the job began to linger.
            return Ending(exit_code=self._exit_code or 0, reason=self._reason)
        self._terminal.take_back(self._leader)
        if os.getppid() != self._guard or self._orders is None:
            return Ending(exit_code=self._exit_code or 0, reason=self._reason)
        say(f"{self._exit_code} {int(lingers)} {self._reason}", report)
        send(self._guard, signal.SIGCONT)  # A frozen guard would hold the lock for ever.
        return None


def _listen_for_signals() -> int:
    """A descriptor that yields the number of each signal that we act on. All others stay blocked."""
    numbers, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in HEARD_SIGNALS:
        signal.signal(number, lambda number, frame: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, HEARD_SIGNALS)
    return numbers
