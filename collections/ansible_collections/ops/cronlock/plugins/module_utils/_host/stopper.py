"""Ends a job's run on this host."""

from __future__ import annotations

import signal
import time

from .._crontab.entry import guard_at
from .._crontab.table import Row
from .._guard.process.guards import GuardProcess, owner_of
from .._guard.process.kernel import WATCHDOG_NAMES
from .._guard.process.processes import Process, send
from .._guard.process.stopping import KILL_DELAY
from .._guard.process.watchdog import STOP_SIGNAL
from .._refusal import Refusal
from .activity import Activity
from .caller import is_fleet_job
from .probe import Held, Probe
from .users import uid_of

LONGEST_WAIT = 45
LOOK_EVERY = 0.05


def processes_of(row: Row) -> list[Process]:
    """Those that hold the line's lock. Only the job's own user's count, so nobody can point root at another's."""
    if is_fleet_job(row):
        return _processes_of_fleet_job(row)
    state = Probe(may_bind=True).state_on_this_host(row)
    if not isinstance(state, Held) or state.holder.name not in ("", row.name):
        return []
    if state.holder.pid is None and not row.holder_name:
        raise Refusal(f"the run of job {row.name!r} began under the original solo, which hides its pid: end it by hand")
    return [process for process in state.processes if owner_of(process) == uid_of(row.user)]


def _processes_of_fleet_job(row: Row) -> list[Process]:
    """A guard starts its watchdog only once it has the lock. One that can wait is without for an instant in between."""
    now = Activity()
    guards = [launch.process for launch in now.launches_of(row.user, row.locks[0]) if _is_of_job(launch, row)]
    can_wait = row.entry is not None and bool(row.entry.retries or row.entry.lock_group)
    holding = [guard for guard in guards if can_wait or now.watchdogs_of(guard)]
    return [*_watchdogs_over(holding, now), *holding]


def _is_of_job(launch: GuardProcess, row: Row) -> bool:
    """Jobs may share a key. A run from before its line was adopted has no name."""
    return launch.job.name in ("", row.name)


def stop(run: list[Process]) -> list[int]:
    """Returns the pids that are still there after the longest wait."""
    began = time.monotonic()
    is_supervised = any(process.name in WATCHDOG_NAMES or guard_at(process.name) for process in run)
    if not is_supervised:
        _signal(run, signal.SIGTERM)  # These are daemons that a run left behind, holding its lock.
    for process in run:
        send(process.pid, signal.SIGCONT)  # A frozen guard that has lost its watchdog has nobody else to wake it.
    told: set[tuple[int, float]] = set()
    while True:
        now = Activity()
        left = _left_of(run, now)
        waited = time.monotonic() - began
        if not left or waited > LONGEST_WAIT:
            return [process.pid for process in left]
        # Each attempt and each wait has a watchdog of its own, and the one that was told may have been ending.
        watchdogs = [watchdog for watchdog in _watchdogs_over(left, now) if _identity(watchdog) not in told]
        _signal(watchdogs, STOP_SIGNAL)
        told.update(map(_identity, watchdogs))
        if waited > KILL_DELAY and not is_supervised:  # A watchdog does its own killing.
            _signal(left, signal.SIGKILL)
        time.sleep(LOOK_EVERY)


def _watchdogs_over(run: list[Process], now: Activity) -> list[Process]:
    pids = {process.pid for process in run}
    return [watchdog for watchdog in now.watchdogs if watchdog.pid in pids or watchdog.parent in pids]


def _signal(processes: list[Process], number: int) -> None:
    for process in processes:
        send(process.pid, number)
        send(process.pid, signal.SIGCONT)  # It may be frozen.


def _left_of(run: list[Process], now: Activity) -> list[Process]:
    identities = set(map(_identity, run))
    return [process for process in now.processes if _identity(process) in identities]


def _identity(process: Process) -> tuple[int, float]:
    """The start time tells a process from a later one with the same pid."""
    return process.pid, process.started
