"""What the watchdog asks of Linux: to end all of a job, to adopt its orphans, and to lend it the terminal."""

from __future__ import annotations

import fcntl
import os

from ..._store.processes import KILL_DELAY, descendants_quickly, prctl, send
from ..._store.system import clock, signal

PR_SET_CHILD_SUBREAPER = 36
SHORTEST_CHECK = 0.02
LONGEST_CHECK = 1.0


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent ends, so that none gets out of reach."""
    prctl(PR_SET_CHILD_SUBREAPER, 1)


def stop_adopting_orphans() -> None:
    prctl(PR_SET_CHILD_SUBREAPER, 0)


class Tripwire:
    """Makes the kernel kill a process group when this process dies, however it dies.

    Closing one end of a pipe signals the owner of the other end, and that signal can be SIGKILL.
    Both ends are armed because a dying process closes them in no promised order.
    """

    def __init__(self) -> None:
        self._ends = os.pipe()

    def arm(self, group: int) -> None:
        for fd in self._ends:
            fcntl.fcntl(fd, fcntl.F_SETOWN, -group)
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)

    def disarm(self) -> None:
        for fd in self._ends:
            fcntl.fcntl(fd, fcntl.F_SETFL, 0)


def reap() -> tuple[dict[int, int], bool]:
    """The wait statuses of children that ended or stopped, and whether any child is left."""
    statuses: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
        except ChildProcessError:
            return statuses, False
        if pid == 0:
            return statuses, True
        statuses[pid] = status


def next_check(waiting_since: float) -> float:
    """When to look again at something that sends no event: soon at first, then less often."""
    now = clock()
    return now + min(max((now - waiting_since) / 4, SHORTEST_CHECK), LONGEST_CHECK)


class Stop:
    def __init__(self, job_group: int | None) -> None:
        self._job_group = job_group
        self._kill_at = clock() + KILL_DELAY
        # TERM is sent only once, so they are listed before it makes any of their parents end.
        outsiders = self._outside_group()
        for number in (signal.SIGTERM, signal.SIGCONT):
            self._signal_group(number)
            for pid in outsiders:
                send(pid, number)

    def advance(self, kill_no_later_than: float) -> float:
        """Kill what is left if it is time. Returns when to call again, which goes on until no child is left."""
        self._kill_at = min(self._kill_at, kill_no_later_than)
        if clock() < self._kill_at:
            return self._kill_at
        # The group goes first and as one: that is instant, and no fork can outrun it.
        self._signal_group(signal.SIGKILL)
        for pid in self._outside_group():
            send(pid, signal.SIGKILL)
        return next_check(self._kill_at)

    def _signal_group(self, number: int) -> None:
        if self._job_group is not None:
            send(-self._job_group, number)

    def _outside_group(self) -> list[int]:
        return [process.pid for process in descendants_quickly() if process.group != self._job_group]


class Terminal:
    def __init__(self, guard_group: int) -> None:
        self._guard_group = guard_group
        self._suspended = False
        try:
            self._fd = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
        except OSError:
            self._fd = -1

    def lend_if_interactive(self, job_group: int) -> None:
        # In a pipeline the terminal may be a pager's, so there the job gets it only by asking.
        if os.isatty(0) and os.isatty(1):
            self._pass(self._guard_group, job_group)

    def take_back(self, job_group: int) -> None:
        self._pass(job_group, self._guard_group)

    def job_stopped(self, job_group: int, number: int) -> None:
        """Give the job the terminal that it asked for, or stop with it so that the shell takes over."""
        if self._fd < 0 or number == signal.SIGSTOP:
            return
        if number == signal.SIGTSTP:
            carry_on = self._guard_group == os.getsid(0)  # No shell is there to resume us.
        else:
            carry_on = self._pass(self._guard_group, job_group)
        if carry_on:
            send(-job_group, signal.SIGCONT)
            return
        self.take_back(job_group)
        self._suspended = True
        send(-self._guard_group, number)

    def guard_resumed(self, job_group: int) -> None:
        if self._suspended:
            self._suspended = False
            self.lend_if_interactive(job_group)
            send(-job_group, signal.SIGCONT)

    def _pass(self, owner: int, heir: int) -> bool:
        try:
            if os.tcgetpgrp(self._fd) != owner:
                return False
            os.tcsetpgrp(self._fd, heir)
        except OSError:
            return False
        return True
