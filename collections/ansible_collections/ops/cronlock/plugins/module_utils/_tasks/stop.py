"""Ends a job's run on this host, and says so if its lock stays with a host that has vanished."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._core import states
from .._crontab.table import Row, Table
from .._host import stopper
from .._host.caller import is_fleet_job
from .._host.launching import Launching
from .._refusal import Refusal, shown
from .report import report_on_job
from .results import Result

_PAUSE_BETWEEN_LOOKS = 1.0


def stop(rows: Sequence[Row], tables: Sequence[Table], check_mode: bool) -> Result:
    one_row_per_lock = {row.locks[0]: row for row in rows}.values()
    # A launch that still sleeps in front of its guard would start the job just after the stop.
    asleep = map(Launching().asleep_before, rows)
    runs = [run for run in (*asleep, *map(stopper.processes_of, one_row_per_lock)) if run]
    result: Result = {"changed": bool(runs), "stopped": [process.pid for run in runs for process in run]}
    if check_mode:
        return result
    for run in runs:
        left = stopper.stop(run)
        if left:
            raise Refusal(
                f"job {shown(rows[0].name)} has not ended, and pids {left} still hold its lock: look below them for a "
                "process that waits for a disk, or that runs as another user"
            )
    warnings = [_look_at_fleet(row, tables) for row in one_row_per_lock if is_fleet_job(row)]
    return {**result, "warnings": [warning for warning in warnings if warning]}


def _look_at_fleet(row: Row, tables: Sequence[Table]) -> str | None:
    """A warning, if any. Raises Refusal if the holder has fallen silent, as then no host can stop it."""
    facts = _facts_once_heard_or_silent(row, tables)
    job = f"job {shown(row.name)}"
    holding = facts.holding
    if facts.why_unknown:
        return f"{job} may be running on another host, as {facts.why_unknown}"
    if holding and states.is_silent(holding):
        way_out = states.what_frees(facts.job, holding, time.time())
        raise Refusal(f"{job} was not stopped, as its holder, {holding.who}, has fallen silent: {way_out}")
    if holding and holding.silent_for is None and holding.expires_in:
        way_out = states.what_frees(facts.job, holding, time.time())
        return f"{job} is held by {holding.who}, whose guard is too old to show that it lives. If not, {way_out}"
    if facts.vanished and facts.job.rerun_if_lost:
        return (
            f"{job} was lost on {facts.vanished.host}, and rerun_if_lost may start it again: pause it to prevent that"
        )
    return None


def _facts_once_heard_or_silent(row: Row, tables: Sequence[Table]) -> states.Facts:
    """A holder that vanished a moment ago looks alive, so wait until it renews its lease or counts as lost."""
    silence_if_gone = 0.0
    while True:
        facts = report_on_job(row, tables).facts
        holding = facts.holding
        if holding is None or holding.silent_for is None or states.is_silent(holding):
            return facts
        if holding.silent_for < silence_if_gone:
            return facts
        silence_if_gone = holding.silent_for + _PAUSE_BETWEEN_LOOKS
        time.sleep(_PAUSE_BETWEEN_LOOKS)
