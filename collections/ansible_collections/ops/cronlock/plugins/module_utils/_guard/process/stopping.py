"""Ends every descendant of this process: TERM first, KILL for what is left."""

from __future__ import annotations

import os

from ..base import clock, signal
from .processes import descendants_quickly, send

KILL_DELAY = 5.0
SHORTEST_CHECK = 0.02
LONGEST_CHECK = 1.0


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
