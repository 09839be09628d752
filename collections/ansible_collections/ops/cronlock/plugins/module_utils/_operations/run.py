"""Runs a job by hand, and stops a run."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from .._crontab.table import Row, Table
from .._host import users
from .._host.activity import Launching
from .._host.control import launch_by_hand, processes_of, stop_run
from .._host.inspect.fleet import is_fleet_job
from .._model import ledger, states
from .._model.errors import EXIT_CODES
from .._model.problems import BECOME, Fix, Problem, Refusal, shown
from .._model.text import printable, utc
from .inspect import survey_of
from .results import Result

_RUN_MISSED = Fix(
    "to run that tick, set missed: true, or give run_now -e cronlock_missed=true", "to run that tick, add --missed"
)

_PAUSE_BETWEEN_LOOKS = 1.0


class TickWaits(Refusal):
    """A run by hand would double a tick that is yet to be caught up."""

    tick: int


class RunByHand(NamedTuple):
    row: Row
    settings: dict[str, str]  # For its guard.
    warnings: list[Problem]


def prepare_run(rows: Sequence[Row], tables: Sequence[Table], missed: bool) -> RunByHand:
    """Refuse a run that must not be made."""
    row = rows[0]
    job = f"job {shown(row.name)}"
    if len({(row.user, row.locks[0]) for row in rows}) > 1:
        places = " and ".join(row.where for row in rows[:2])
        raise Refusal(f"{places} both have a {job}", Fix("set user, or rename one", "add --user, or rename one"))
    if not users.can_act_as(row.user):
        raise Refusal(f"only root can run a job of {row.user}", BECOME)
    facts = survey_of(row, tables).facts_of(row)
    present = None if facts.why_disabled or facts.holder else states.present_tick(facts.ledger)
    if missed and (present is None or not present.is_free):
        found = states.judge(facts)
        raise Refusal(f"{job} has no missed tick to run. Its state is {found.state.value}: {found.reason}")
    if missed and present:
        return RunByHand(row, {"CRONLOCK_MISSED": str(present.tick)}, [])
    if present and present.outcome == ledger.WAITING:
        waits = f"its tick of {utc(present.tick)} waits to be caught up"
        refusal = TickWaits(f"{job} did not run, as {waits}, and would then run twice", _RUN_MISSED)
        refusal.tick = present.tick
        raise refusal
    warnings = []
    if present and present.outcome == ledger.MISSED:
        cause = f"{job} missed its tick of {utc(present.tick)}, and a plain run does not claim that tick"
        warnings.append(Problem(cause, _RUN_MISSED))
    return RunByHand(row, {"CRONLOCK_NOW": "yes"}, warnings)


def run_by_hand(rows: Sequence[Row], tables: Sequence[Table], missed: bool, check_mode: bool) -> Result:
    try:
        row, settings, warnings = prepare_run(rows, tables, missed)
    except TickWaits as refusal:
        return {"failed": True, "msg": str(refusal), "waiting_tick": refusal.tick}
    if check_mode:
        return {"changed": True, "warnings": warnings}
    output = bytearray()
    errors = bytearray()
    exit_code = launch_by_hand(row, settings, output.extend, errors.extend)
    stderr = errors.decode(errors="replace").strip()
    was_refused = exit_code == EXIT_CODES[row.locks[0].guard].not_run
    outcome = "did not run" if was_refused else f"exited with {exit_code}"
    message = f"job {shown(row.name)} {outcome} on {os.uname().nodename}"
    if exit_code and stderr:
        message += f": {printable(stderr.splitlines()[-1])}"
    return {
        "changed": not was_refused,
        "failed": exit_code != 0,
        "rc": exit_code,
        "stdout": output.decode(errors="replace"),
        "stderr": stderr,
        "msg": message,
        "warnings": [] if was_refused else warnings,
    }


class Stopped(NamedTuple):
    pids: list[int]
    warnings: list[str]


def stop(rows: Sequence[Row], tables: Sequence[Table], check_mode: bool) -> Stopped:
    one_row_per_lock = {row.locks[0]: row for row in rows}.values()
    # A launch that still sleeps in front of its guard would start the job just after the stop.
    asleep = map(Launching().asleep_before, rows)
    runs = [run for run in (*asleep, *map(processes_of, one_row_per_lock)) if run]
    pids = [process.pid for run in runs for process in run]
    if check_mode:
        return Stopped(pids, [])
    for run in runs:
        left = stop_run(run)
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
