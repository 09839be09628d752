"""What is running on the host now."""

from __future__ import annotations

import os
from functools import cached_property
from typing import NamedTuple

from .._crontab.entry import CRONLOCK, GUARDS, SOLO, Lock
from .._guard import processes
from .._guard.flags import split_flags
from .._guard.kernel import WATCHDOG_NAME
from .._guard.keys import default_key
from .._guard.port_holder import Holder, Holders
from .._guard.port_lock import address_of
from .._guard.processes import Process
from .users import uid_of

CRON_DAEMONS = ("cron", "crond")


class Launch(NamedTuple):
    """A guard's process. Any user can make one up, so it counts only for jobs of that user's."""

    process: Process
    uid: int
    program: str
    name: str
    lock: Lock


class Activity:
    @cached_property
    def processes(self) -> list[Process]:
        return [process for process in processes.load(processes.all_pids()) if not process.ended]

    @cached_property
    def launches(self) -> list[Launch]:
        return [launch for launch in map(_launch_of, self.processes) if launch]

    @cached_property
    def _holders(self) -> Holders:
        return Holders()

    def holder_of(self, user: str, port: int) -> Holder:
        return self._holders.of(address_of(uid_of(user)), port)

    def is_listened_on(self, user: str, port: int) -> bool:
        listeners = self._holders.listeners.get(port, ())
        return any(address in (address_of(uid_of(user)), "0.0.0.0") for address, name in listeners)

    def launches_of(self, user: str, lock: Lock) -> list[Launch]:
        return self._by_lock.get((uid_of(user), lock), [])

    def port_of_run(self, user: str, name: str) -> int:
        launch = self._solo_by_name.get((uid_of(user), name))
        is_holding = launch and launch.lock.id.isdecimal() and self.is_listened_on(user, int(launch.lock.id))
        return int(launch.lock.id) if launch and is_holding else 0

    def cron_is_running(self) -> bool:
        names = ((process.name, *process.argv()[1:2]) for process in self.processes if owner_of(process) == 0)
        return any(name[0] in CRON_DAEMONS or name == ("busybox", "crond") for name in names)

    @cached_property
    def _by_lock(self) -> dict[tuple[int, Lock], list[Launch]]:
        found: dict[tuple[int, Lock], list[Launch]] = {}
        for launch in self.launches:
            found.setdefault((launch.uid, launch.lock), []).append(launch)
        return found

    @cached_property
    def _solo_by_name(self) -> dict[tuple[int, str], Launch]:
        return {(launch.uid, launch.name): launch for launch in self.launches if launch.lock.guard == SOLO}


def any_guard_runs_from(bin_dir: str) -> bool:
    now = Activity()
    from_there = any(os.path.dirname(launch.program) in (bin_dir, "", ".") for launch in now.launches)
    guards = {launch.process.pid for launch in now.launches}
    # A watchdog whose guard has gone no longer shows where it came from.
    return from_there or any(
        process.name == WATCHDOG_NAME and process.parent not in guards for process in now.processes
    )


def owner_of(process: Process) -> int | None:
    try:
        return os.stat(f"/proc/{process.pid}").st_uid
    except OSError:
        return None


def _launch_of(process: Process) -> Launch | None:
    argv = process.argv() if process.name in GUARDS else []
    uid = owner_of(process) if argv else None
    if uid is None or len(argv) < 3 or argv[1] not in ("-I", "-IS"):  # From the launcher's first line.
        return None
    flags, command = split_flags(argv[3:])
    lock = flags.get("key") or default_key(command) if process.name == CRONLOCK else flags.get("port") or ""
    return Launch(process, uid, argv[2], flags.get("name") or "", Lock(process.name, lock))
