"""What is running on the host now: guards, the launches that cron is just starting, and busy ports."""

from __future__ import annotations

import os
import re
import socket
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Protocol, TypeVar

from .._crontab.entry import guard_at
from .._crontab.table import Row
from .._model.job import LockId
from .._model.options import HIGHEST_PORT
from .._plan.apply.locks import ALL_USERS, LOWEST_UNPRIVILEGED, Network
from .._store import processes
from .._store.ports import PortUse, PortUses, address_of
from .._store.processes import WATCHDOG_NAMES, GuardProcess, Process, guard_of, owner_of
from .._store.system import read_file
from . import files
from .users import uid_of

# Cron starts its jobs around the turn of a minute: from this second, and for so many.
LAUNCHES_FROM = 58
LAUNCHES_FOR = 6
# A fork of cron that is older has started its job long ago, and waits for the output of what that left behind.
SLOWEST_START = 60
_NAMES_OF_CRON = ("cron", "crond")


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


class PortPlan(Protocol):
    assumed_free: set[int]


Planned = TypeVar("Planned", bound=PortPlan)


def planned_on_free_ports(make_plan: Callable[[Network], Planned], users: Iterable[str]) -> Planned:
    """Only trying shows that a port is free. So try those that a plan takes, and plan again without any that fail."""
    network = _read_network(set(users))
    while True:
        plan = make_plan(network)
        busy = {port for port in plan.assumed_free if not is_bindable(port)}
        if not busy:
            return plan
        network = replace(network, busy=network.busy | busy)


def _read_network(users: set[str]) -> Network:
    activity = Activity()
    services = re.findall(r"^[^#\s]+\s+(\d+)/tcp", files.text_or_none("/etc/services") or "", re.M)
    runs = {(user, name): port for user in users for name, port in activity.ports_of_runs(user).items()}
    runs.update(_ports_of_groups_in_use(activity, {uid_of(user) for user in users}))
    return Network(frozenset(map(int, services)), ephemeral_ports(), frozenset(activity.ports_listened_on()), runs)


def _ports_of_groups_in_use(activity: Activity, uids: set[int]) -> dict[tuple[str, str], int]:
    """Any user can make up a guard's process, so only the task's own users count."""
    ports = {}
    for launch in activity.launches:
        job = launch.job
        if launch.uid in uids and job.lock_group and LOWEST_UNPRIVILEGED <= job.group_port <= HIGHEST_PORT:
            ports[ALL_USERS, job.lock_group] = job.group_port
    return ports


def ephemeral_ports() -> range:
    with open("/proc/sys/net/ipv4/ip_local_port_range", encoding="ascii") as file:
        low, high = file.read().split()
    return range(int(low), int(high) + 1)


def is_bindable(port: int, address: str = "") -> bool:
    """Only trying finds the original solo's lock, which /proc does not list. By default, on every address."""
    with socket.socket() as probe:
        try:
            probe.bind((address, port))
        except OSError:
            return False
    return True
