"""What is running on the host now."""

from __future__ import annotations

import os
from functools import cached_property

from .._core.job import LockId
from .._crontab.entry import guard_at
from .._guard.locks.port import address_of
from .._guard.locks.port_holder import PortUse, PortUses
from .._guard.process import processes
from .._guard.process.guards import GuardProcess, guard_of
from .._guard.process.kernel import WATCHDOG_NAMES
from .._guard.process.processes import Process
from .users import uid_of


class Activity:
    @cached_property
    def processes(self) -> list[Process]:
        everything = processes.load(processes.all_pids())
        return [process for process in everything if not process.ended and not process.is_in_container()]

    @cached_property
    def launches(self) -> list[GuardProcess]:
        guards = (guard_of(process) for process in self.processes if guard_at(process.name))
        return [guard for guard in guards if guard]

    @cached_property
    def watchdogs(self) -> list[Process]:
        return [process for process in self.processes if process.name in WATCHDOG_NAMES]

    @cached_property
    def _holders(self) -> PortUses:
        return PortUses()

    def holder_of(self, user: str, port: int) -> PortUse:
        return self._holders.of(address_of(uid_of(user)), port)

    def is_listened_on(self, user: str, port: int) -> bool:
        listeners = self._holders.listeners.get(port, ())
        return any(address in (address_of(uid_of(user)), "0.0.0.0") for address, name in listeners)

    def launches_of(self, user: str, lock: LockId) -> list[GuardProcess]:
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

    def watchdogs_of(self, guard: Process) -> list[Process]:
        return [watchdog for watchdog in self.watchdogs if watchdog.parent == guard.pid]

    @cached_property
    def _by_lock(self) -> dict[tuple[int, LockId], list[GuardProcess]]:
        found: dict[tuple[int, LockId], list[GuardProcess]] = {}
        for launch in self.launches:
            found.setdefault((launch.uid, launch.job.lock), []).append(launch)
        return found


def any_guard_runs_from(bin_dir: str) -> bool:
    now = Activity()
    from_there = any(os.path.dirname(launch.job.program) in (bin_dir, "", ".") for launch in now.launches)
    guards = {launch.process.pid for launch in now.launches}
    # A watchdog whose guard has gone no longer shows where it came from.
    has_orphan = any(watchdog.parent not in guards for watchdog in now.watchdogs)
    return from_there or has_orphan
