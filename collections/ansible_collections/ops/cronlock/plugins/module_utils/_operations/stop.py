"""Ends a job's run, and frees the lease of a host that has vanished."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._crontab.table import Row, Table
from .._host.activity import Launching
from .._host.control import processes_of, processes_of_removed, stop_run
from .._host.inspect.fleet import caller_of, is_fleet_job
from .._model import states
from .._model.problems import Fix, Problem, Refusal, shown
from .._model.text import utc
from .._store.processes import Process
from .inspect import facts_of

_PAUSE_BETWEEN_LOOKS = 1.0
_LONGEST_RESET = 20  # Redis keeps the lock for 10 s more, in which a holder that is alive stops its job.
_FORCE = Fix(
    "if that host is gone, set force: true, or give ops.cronlock.stop -e cronlock_force=true",
    "if that host is gone, add --force",
)


@dataclass
class Stopped:
    pids: list[int]
    freed_from: str = ""  # The host whose lease was ended.
    running_on: str = ""  # Another host, which has the lock and is alive.
    warnings: list[str] = field(default_factory=list)


def stop(rows: Sequence[Row], tables: Sequence[Table], force: bool = False, check_mode: bool = False) -> Stopped:
    one_row_per_lock = {row.locks[0]: row for row in rows}.values()
    # A launch that still sleeps in front of its guard would start the job just after the stop.
    asleep = map(Launching().asleep_before, rows)
    stopped = _stop_runs(rows[0].name, [*asleep, *map(processes_of, one_row_per_lock)], check_mode)
    for row in filter(is_fleet_job, one_row_per_lock):
        if not check_mode:
            _look_at_fleet(row, tables, force, stopped)
    return stopped


def stop_removed(name: str, user: str | None, check_mode: bool = False) -> Stopped:
    return _stop_runs(name, [processes_of_removed(name, user)], check_mode)


def _stop_runs(name: str, runs: Sequence[list[Process]], check_mode: bool) -> Stopped:
    for run in filter(None, runs):
        left = [] if check_mode else stop_run(run)
        if left:
            raise Refusal(
                f"job {shown(name)} has not ended, and pids {left} still hold its lock: look below them for a "
                "process that waits for a disk, or that runs as another user"
            )
    return Stopped([process.pid for run in runs for process in run])


def _look_at_fleet(row: Row, tables: Sequence[Table], force: bool, stopped: Stopped) -> None:
    """Without `force`, refuse if the holder has fallen silent, as then no host can stop it."""
    facts = facts_of(row, tables) if force else _facts_once_heard_or_silent(row, tables)
    job = f"job {shown(row.name)}"
    holder = facts.holder
    may_start_again = facts.vanished and facts.job.rerun_if_lost
    if facts.why_unknown and force:
        raise Refusal(f"{job} was not freed, as {facts.why_unknown}")
    if facts.why_unknown:
        stopped.warnings.append(f"{job} may be running on another host, as {facts.why_unknown}")
    elif force and (holder or may_start_again):
        _free(row, tables, facts)
        stopped.freed_from = _host_of(facts)
    elif holder and states.is_silent(holder):
        silence = (
            f"its holder, {holder}, has fallen silent, and keeps the lock until {utc(time.time() + holder.expires_in)}"
        )
        raise Refusal(f"{job} was not stopped, as {silence}", _FORCE)
    elif holder:
        stopped.running_on = _host_of(facts)
    elif may_start_again:
        lost = f"{job} was lost on {_host_of(facts)}, and rerun_if_lost may start it again"
        stopped.warnings.append(f"{lost}: stop it with force to prevent that")


def _host_of(facts: states.Facts) -> str:
    if facts.holder:
        return facts.holder.host or "a host with the original cronlock"
    return facts.vanished.host if facts.vanished else ""


def _free(row: Row, tables: Sequence[Table], before: states.Facts) -> None:
    failure = caller_of(row).reset(row.locks[0].key)
    deadline = time.monotonic() + _LONGEST_RESET
    while before.holder and not failure:
        holder = facts_of(row, tables).holder
        if holder is None or holder.fence != before.holder.fence:
            return
        if time.monotonic() > deadline:
            failure = Problem(f"{holder} still has the lock")
        time.sleep(_PAUSE_BETWEEN_LOOKS)
    if failure:
        raise Refusal(failure.about(f"job {shown(row.name)} was not freed"))


def _facts_once_heard_or_silent(row: Row, tables: Sequence[Table]) -> states.Facts:
    """A holder that vanished a moment ago looks alive, so wait until it renews its lease or counts as lost."""
    silence_if_gone = 0.0
    while True:
        facts = facts_of(row, tables)
        holder = facts.holder
        if holder is None or holder.silent_for is None or states.is_silent(holder):
            return facts
        if holder.silent_for < silence_if_gone:
            return facts
        silence_if_gone = holder.silent_for + _PAUSE_BETWEEN_LOOKS
        time.sleep(_PAUSE_BETWEEN_LOOKS)
