"""What is running on the host now."""

from __future__ import annotations

import os
from functools import cached_property
from typing import NamedTuple

from .._core.flags import job_of, split_flags
from .._core.job import CRONLOCK, Job, LockId
from .._core.keys import default_key
from .._crontab.entry import guard_at
from .._guard.locks.port import address_of
from .._guard.locks.port_holder import Holder, Holders
from .._guard.process import processes
from .._guard.process.kernel import WATCHDOG_NAMES, hidden_arguments
from .._guard.process.processes import Process
from .users import uid_of


class Launch(NamedTuple):
    """A guard's process. Any user can make one up, so it counts only for jobs of that user's."""

    process: Process
    uid: int
    program: str
    job: Job


class Activity:
    @cached_property
    def processes(self) -> list[Process]:
        everything = processes.load(processes.all_pids())
        return [process for process in everything if not process.ended and not process.is_in_container()]

    @cached_property
    def launches(self) -> list[Launch]:
        return [launch for launch in map(_launch_of, self.processes) if launch]

    @cached_property
    def watchdogs(self) -> list[Process]:
        return [process for process in self.processes if process.name in WATCHDOG_NAMES]

    @cached_property
    def _holders(self) -> Holders:
        return Holders()

    def holder_of(self, user: str, port: int) -> Holder:
        return self._holders.of(address_of(uid_of(user)), port)

    def is_listened_on(self, user: str, port: int) -> bool:
        listeners = self._holders.listeners.get(port, ())
        return any(address in (address_of(uid_of(user)), "0.0.0.0") for address, name in listeners)

    def launches_of(self, user: str, lock: LockId) -> list[Launch]:
        return self._by_lock.get((uid_of(user), lock), [])

    def ports_of_runs(self, user: str) -> dict[str, int]:
        """By name, the user's solo jobs that hold their port now."""
        return {
            launch.job.name: launch.job.port
            for launch in self.launches
            if launch.uid == uid_of(user) and self.is_listened_on(user, launch.job.port)
        }

    def ports_listened_on(self) -> set[int]:
        listeners = self._holders.listeners
        return {port for port in listeners if any(address for address, name in listeners[port])}

    def job_among(self, run: list[Process]) -> str:
        """The name that the guard of that run has for its job, if it has one and is still there."""
        pids = {process.pid for process in run}
        return next((launch.job.name for launch in self.launches if launch.process.pid in pids), "")

    def watchdogs_of(self, guard: Process) -> list[Process]:
        return [watchdog for watchdog in self.watchdogs if watchdog.parent == guard.pid]

    @cached_property
    def _by_lock(self) -> dict[tuple[int, LockId], list[Launch]]:
        found: dict[tuple[int, LockId], list[Launch]] = {}
        for launch in self.launches:
            found.setdefault((launch.uid, launch.job.lock), []).append(launch)
        return found


def any_guard_runs_from(bin_dir: str) -> bool:
    now = Activity()
    from_there = any(os.path.dirname(launch.program) in (bin_dir, "", ".") for launch in now.launches)
    guards = {launch.process.pid for launch in now.launches}
    # A watchdog whose guard has gone no longer shows where it came from.
    has_orphan = any(watchdog.parent not in guards for watchdog in now.watchdogs)
    return from_there or has_orphan


def owner_of(process: Process) -> int | None:
    try:
        return os.stat(f"/proc/{process.pid}").st_uid
    except OSError:
        return None


def _launch_of(process: Process) -> Launch | None:
    guard = guard_at(process.name)
    if guard is None:
        return None
    argv = hidden_arguments(process)
    uid = owner_of(process)
    if uid is None or len(argv) < 3 or argv[1] not in ("-I", "-IS"):  # From the launcher's first line.
        return None
    flags, command = split_flags(argv[3:])
    job = job_of(guard, flags)[0]
    if guard == CRONLOCK and not job.key:
        job = job.replace(key=default_key(command))
    return Launch(process, uid, argv[2], job)
