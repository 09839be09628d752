"""Ends a job's run on this host."""

from __future__ import annotations

import signal
import time

from .._crontab.entry import SOLO
from .._crontab.table import Row
from .._guard.kernel import WATCHDOG_NAME
from .._guard.port_lock import address_of
from .._guard.processes import Process, send
from .._guard.stopping import KILL_DELAY
from .._guard.watchdog import STOP_SIGNAL
from .._refusal import Refusal
from .activity import Activity, owner_of
from .network import is_bindable
from .users import uid_of

LONGEST_WAIT = 45


def processes_of(row: Row) -> list[Process]:
    """Those that hold the line's lock. Only the job's own user's count, so nobody can point root at another's."""
    activity, lock = Activity(), row.locks[0]
    if lock.guard == SOLO:
        holder = activity.holder_of(row.user, int(lock.id))
        found = holder.members if holder.is_run_of(row.holder_name) else []
        if not (row.holder_name or holder.members or is_bindable(int(lock.id), address_of(uid_of(row.user)))):
            raise Refusal(
                f"the run of job {row.name!r} began under the original solo, which hides its pid: end it by hand"
            )
    else:
        guards = {launch.process.pid for launch in activity.launches_of(row.user, lock)}
        watchdogs = [
            process for process in activity.processes if process.name == WATCHDOG_NAME and process.parent in guards
        ]
        holding = {watchdog.parent for watchdog in watchdogs}
        found = watchdogs + [process for process in activity.processes if process.pid in holding]
    return [process for process in found if owner_of(process) == uid_of(row.user)]


def stop(run: list[Process]) -> list[int]:
    """Returns the pids that are still there after the longest wait."""
    began = time.monotonic()
    identities = {(process.pid, process.started) for process in run}
    watchdogs = [process for process in run if process.name == WATCHDOG_NAME]
    # With no watchdog, these are daemons that a run left behind, holding its lock.
    for process in watchdogs or run:
        send(process.pid, STOP_SIGNAL if watchdogs else signal.SIGTERM)
        send(process.pid, signal.SIGCONT)
    while True:
        left = [process.pid for process in Activity().processes if (process.pid, process.started) in identities]
        if not left or time.monotonic() - began > LONGEST_WAIT:
            return left
        for pid in left if not watchdogs and time.monotonic() - began > KILL_DELAY else ():
            send(pid, signal.SIGKILL)
        time.sleep(0.05)
