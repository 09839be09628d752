"""The steps of cron_guarded_control."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._crontab.entry import CRONLOCK
from .._crontab.table import PAUSED, Change, Row, Table, cron_file_path
from .._guard.base import printable
from .._host import stopper, users
from .._host.crontabs import Crontabs
from .._host.lock import host_lock, scratch_folder
from .._refusal import Refusal, shown
from .results import Params, Result, job_result


def control(params: Params, check_mode: bool) -> Result:
    crontabs, action = Crontabs(), params["action"]
    places = [(cron_file_path(name), "") for name in params["cron_files"]]
    with host_lock(check_mode or action in ("run", "stop"), scratch_folder(places)):
        tables = [table for table in crontabs.read_all(places) if not table.is_stray]
        rows = [row for table in tables for row in table.rows if row.entry and row.name == params["name"].strip()]
        rows = [row for row in rows if params["user"] in (None, row.user)]
        result: Result = {"changed": False, "jobs": [job_result(row) for row in rows]}
        if action in ("pause", "resume"):
            changes = [change for table in tables for change in _switched(table, rows, action == "pause")]
            if not check_mode:
                crontabs.write_all(changes)
            return {**result, "changed": bool(changes), "changes": changes}
    if not rows:
        return result
    return {**result, **(_run if action == "run" else _stop)(rows, check_mode)}


def _switched(table: Table, rows: Sequence[Row], pause: bool) -> list[Change]:
    chosen = [row for row in rows if row.table is table and row.off == ("" if pause else PAUSED)]
    lines = {row.index: [PAUSED + row.text if pause else row.text[len(PAUSED) :]] for row in chosen}
    return [Change(table, table.edited(lines))] if lines else []


def _run(rows: Sequence[Row], check_mode: bool) -> Result:
    row = rows[0]
    if len({(row.user, row.locks[0]) for row in rows}) > 1:
        places = " and ".join(row.where for row in rows[:2])
        raise Refusal(f"{places} both have a job {shown(row.name)}: set user, or rename one")
    if not users.can_act_as(row.user):
        raise Refusal(f"only root can run a job of {row.user}: set become: true")
    if check_mode:
        return {"changed": True}
    variables = {**row.environment, "CRONLOCK_NOW": "yes"}
    argv = [variables.get("SHELL", "/bin/sh"), "-c", row.received]
    code, output, errors = users.run(
        argv, row.table.dialect.standard_input(row.written), user=row.user, variables=variables, timeout=None
    )
    was_refused = (code, row.locks[0].guard == CRONLOCK) in ((98, False), (200, True))
    what = "did not run" if was_refused else f"exited with {code}"
    message = f"job {shown(row.name)} {what} on {os.uname().nodename}" + (
        f": {printable(errors.splitlines()[-1])}" if code and errors else ""
    )
    return {
        "changed": not was_refused,
        "failed": code != 0,
        "rc": code,
        "stdout": output,
        "stderr": errors,
        "msg": message,
    }


def _stop(rows: Sequence[Row], check_mode: bool) -> Result:
    runs = [run for run in map(stopper.processes_of, {row.locks[0]: row for row in rows}.values()) if run]
    for run in [] if check_mode else runs:
        left = stopper.stop(run)
        if left:
            raise Refusal(
                f"job {shown(rows[0].name)} has not ended, and pids {left} still hold its lock: look below them for a "
                "process that waits for a disk, or that runs as another user"
            )
    return {"changed": bool(runs), "stopped": [process.pid for run in runs for process in run]}
