"""Lends the guard's terminal to the job, which runs in another process group."""

from __future__ import annotations

import os

from ..base import signal
from .processes import send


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
