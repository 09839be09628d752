"""Ends a job's run on this host, and says so if its lock stays with a host that has vanished."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from .._core import states
from .._crontab.table import Row, Table
from .._host import stopper
from .._host.caller import is_fleet_job
from .._host.launching import Launching
from .._refusal import Refusal, shown
from .report import survey_of

_PAUSE_BETWEEN_LOOKS = 1.0


class Stopped(NamedTuple):
    pids: list[int]
    warnings: list[str]


def stop(rows: Sequence[Row], tables: Sequence[Table], check_mode: bool) -> Stopped:
    one_row_per_lock = {row.locks[0]: row for row in rows}.values()
    # A launch that still sleeps in front of its guard would start the job just after the stop.
    asleep = map(Launching().asleep_before, rows)
    runs = [run for run in (*asleep, *map(stopper.processes_of, one_row_per_lock)) if run]
    pids = [process.pid for run in runs for process in run]
    if check_mode:
        return Stopped(pids, [])
    for run in runs:
        left = stopper.stop(run)
        if left:
            raise Refusal(
                f"job {shown(rows[0].name)} has not ended, and pids {left} still hold its lock: look below them for a "
                "process that waits for a disk, or that runs as another user"
            )
    warnings = [_look_at_fleet(row, tables) for row in one_row_per_lock if is_fleet_job(row)]
    return Stopped(pids, [warning for warning in warnings if warning])


def _look_at_fleet(row: Row, tables: Sequence[Table]) -> str | None:
    """A warning, if any. Raises Refusal if the holder has fallen silent, as then no host can stop it."""
    facts = _facts_once_heard_or_silent(row, tables)
    job = f"job {shown(row.name)}"
    holder = facts.holder
    if facts.why_unknown:
        return f"{job} may be running on another host, as {facts.why_unknown}"
    if holder and states.is_silent(holder):
        way_out = states.what_frees(facts.job, holder, time.time())
        raise Refusal(f"{job} was not stopped, as its holder, {holder}, has fallen silent: {way_out}")
    if facts.vanished and facts.job.rerun_if_lost:
        return (
            f"{job} was lost on {facts.vanished.host}, and rerun_if_lost may start it again: pause it to prevent that"
        )
    return None


def _facts_once_heard_or_silent(row: Row, tables: Sequence[Table]) -> states.Facts:
    """A holder that vanished a moment ago looks alive, so wait until it renews its lease or counts as lost."""
    silence_if_gone = 0.0
    while True:
        facts = survey_of(row, tables).facts_of(row)
        holder = facts.holder
        if holder is None or holder.silent_for is None or states.is_silent(holder):
            return facts
        if holder.silent_for < silence_if_gone:
            return facts
        silence_if_gone = holder.silent_for + _PAUSE_BETWEEN_LOOKS
        time.sleep(_PAUSE_BETWEEN_LOOKS)
