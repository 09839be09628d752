"""Runs a job by hand: as an extra run, or as the tick that it missed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from .._core.status import State
from .._core.text import printable, utc
from .._crontab.table import Row, Table
from .._guard.exits import EXIT_CODES
from .._host import by_hand, users
from .._refusal import BECOME, Fix, Problem, Refusal, shown
from .report import survey_of
from .results import Result

_RUN_MISSED = Fix(
    "to run that tick, set missed: true, or give run_now -e cronlock_missed=true", "to run that tick, add --missed"
)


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
    survey = survey_of(row, tables)
    found = survey.judge(row, survey.facts_of(row))
    if missed and found.open_tick is None:  # The guard refuses a tick that has run, but not one from before the job.
        raise Refusal(f"{job} has no missed tick to run. Its state is {found.state.value}: {found.reason}")
    if missed:
        return RunByHand(row, {"CRONLOCK_MISSED": "yes"}, [])
    if found.state is State.WAITING and found.open_tick:
        refusal = TickWaits(f"{job} did not run, as {found.reason}, and would then run twice", _RUN_MISSED)
        refusal.tick = found.open_tick
        raise refusal
    warnings = []
    if found.open_tick:
        cause = f"{job} missed its tick of {utc(found.open_tick)}, and a plain run does not claim that tick"
        warnings.append(Problem(cause, _RUN_MISSED))
    return RunByHand(row, {"CRONLOCK_NOW": "yes"}, warnings)


def run(rows: Sequence[Row], tables: Sequence[Table], missed: bool, check_mode: bool) -> Result:
    try:
        row, settings, warnings = prepare_run(rows, tables, missed)
    except TickWaits as refusal:
        return {"failed": True, "msg": str(refusal), "waiting_tick": refusal.tick}
    if check_mode:
        return {"changed": True, "warnings": warnings}
    output = bytearray()
    errors = bytearray()
    exit_code = by_hand.launch(row, settings, output.extend, errors.extend)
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
