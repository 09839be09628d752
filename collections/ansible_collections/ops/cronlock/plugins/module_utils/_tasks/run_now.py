"""Runs a job by hand: as an extra run, or as the tick that it missed."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._core import states
from .._core.job import CRONLOCK, SOLO
from .._core.text import printable, utc
from .._crontab.table import Row, Table
from .._host import users
from .._refusal import Refusal, shown
from .report import report_on_job
from .results import Result

# How a guard that was started by hand says that it did not start the job.
_REFUSED_EXIT_CODES = {SOLO: 98, CRONLOCK: 200}
_HOW_TO_RUN_IT = "set missed: true, or give run_now -e cronlock_missed=true"


def run(rows: Sequence[Row], tables: Sequence[Table], missed: bool, check_mode: bool) -> Result:
    row = rows[0]
    if len({(row.user, row.locks[0]) for row in rows}) > 1:
        places = " and ".join(row.where for row in rows[:2])
        raise Refusal(f"{places} both have a job {shown(row.name)}: set user, or rename one")
    if not users.can_act_as(row.user):
        raise Refusal(f"only root can run a job of {row.user}: set become: true")
    status = report_on_job(row, tables).status
    if missed:
        return _run_missed_tick(row, status, check_mode)
    if status.state == states.WAITING and status.open_tick:
        message = (
            f"job {shown(row.name)} did not run, as {status.reason}, and would then run twice. "
            f"To run that tick now, {_HOW_TO_RUN_IT}"
        )
        return {"failed": True, "msg": message, "waiting_tick": status.open_tick}
    result = {"changed": True} if check_mode else _launch(row, {"CRONLOCK_NOW": "yes"})
    if status.open_tick and result["changed"]:
        warning = (
            f"job {shown(row.name)} missed its tick of {utc(status.open_tick)}. A plain run does not claim that tick, "
            f"so it may yet be run again. To run a missed tick once, {_HOW_TO_RUN_IT}"
        )
        return {**result, "warnings": [warning]}
    return result


def _run_missed_tick(row: Row, status: states.Status, check_mode: bool) -> Result:
    """The guard refuses a tick that has run, but not one from before the job was there."""
    if status.open_tick is None:
        raise Refusal(f"job {shown(row.name)} has no missed tick to run. Its state is {status.state}: {status.reason}")
    return {"changed": True} if check_mode else _launch(row, {"CRONLOCK_MISSED": "yes"})


def _launch(row: Row, settings: dict[str, str]) -> Result:
    variables = {**row.environment, **settings}
    argv = [variables.get("SHELL", "/bin/sh"), "-c", row.without_delay]
    done = users.run(argv, row.standard_input, user=row.user, variables=variables, timeout=None)
    was_refused = done.exit_code == _REFUSED_EXIT_CODES[row.locks[0].guard]
    outcome = "did not run" if was_refused else f"exited with {done.exit_code}"
    message = f"job {shown(row.name)} {outcome} on {os.uname().nodename}"
    if not done.succeeded and done.stderr:
        message += f": {printable(done.last_error)}"
    return {
        "changed": not was_refused,
        "failed": not done.succeeded,
        "rc": done.exit_code,
        "stdout": done.stdout,
        "stderr": done.stderr,
        "msg": message,
    }
