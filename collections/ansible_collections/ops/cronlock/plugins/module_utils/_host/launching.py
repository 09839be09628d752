"""Runs that cron is just starting. They hold no lock yet, so a look at the locks would miss them."""

from __future__ import annotations

import time
from functools import cached_property

from .._crontab.table import Row
from .._guard.base import read_file
from .._guard.process.guards import owner_of
from .._guard.process.processes import Process
from .activity import Activity
from .users import uid_of

# Cron starts its jobs around the turn of a minute: from this second, and for so many.
LAUNCHES_FROM = 58
LAUNCHES_FOR = 6
# A fork of cron that is older has started its job long ago, and waits for the output of what that left behind.
SLOWEST_START = 60
_NAMES_OF_CRON = ("cron", "crond")


def wait_out_launches() -> None:
    """Until cron has forked for every job of a table that it has read already."""
    into_launches = (time.time() - LAUNCHES_FROM) % 60
    time.sleep(max(LAUNCHES_FOR - into_launches, 0))


class Launching:
    """One look at the host. A run is first a fork of cron, then a shell, and then a guard."""

    def __init__(self) -> None:
        self._activity = Activity()

    def process_of(self, row: Row) -> Process | None:
        """The line's guard or shell, with or without the lock."""
        for launch in self._activity.launches_of(row.user, row.locks[0]):
            if launch.job.name in ("", row.name):
                return launch.process
        return self._shells.get((uid_of(row.user), row.received.strip()))

    def asleep_before(self, row: Row) -> list[Process]:
        """The shells that have yet to start the line's guard, and then their `sleep`: the order to end them in."""
        if not row.delay.before:
            return []
        everything = self._activity.processes
        sleeps = {process.parent: process for process in everything if process.name == "sleep"}
        shells = [
            process
            for process in everything
            if process.pid in sleeps and process.argv()[1:] == ["-c", row.received]
            if owner_of(process) == uid_of(row.user)
        ]
        return shells + [sleeps[shell.pid] for shell in shells]

    def fork_of_cron(self, older_than: float) -> Process | None:
        """One that has yet to become a shell, as while PAM is slow. Nothing shows which job it is for."""
        everything = self._activity.processes
        crons = [process for process in everything if process.name in _NAMES_OF_CRON]
        roots_crons = {process.pid for process in crons if owner_of(process) == 0}
        for fork in crons:
            if fork.parent not in roots_crons or not older_than <= fork.age() < SLOWEST_START:
                continue
            if not any(_is_job(process) for process in everything if process.parent == fork.pid):
                return fork
        return None

    @cached_property
    def _shells(self) -> dict[tuple[int | None, str], Process]:
        """By their user and their command."""
        shells = {}
        for process in self._activity.processes:
            argv = process.argv()
            if len(argv) == 3 and argv[1] == "-c":
                shells[owner_of(process), argv[2].strip()] = process
        return shells


def _is_job(child_of_cron: Process) -> bool:
    """Cron gives a job a process group of its own. Of PAM's helpers, only those of pam_exec have one too."""
    if child_of_cron.group != child_of_cron.pid:
        return False
    try:
        return b"PAM_TYPE=" not in read_file(f"/proc/{child_of_cron.pid}/environ")
    except OSError:  # It is another user's.
        return True
