"""Turns a task's jobs into plain lines, such as ansible.builtin.cron writes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._crontab import shell
from ..._crontab.dialect import Dialect
from ..._crontab.entry import render_shell
from ..._crontab.table import DISABLED, Change, Row, Table
from ..._model.job import CRONLOCK, QUIET, Job
from ..._model.problems import Refusal, shown
from ..._model.schedule import has_month_ends
from .changes import Edits, Plan, plan_changes
from .locks import IDLE_NETWORK
from .request import Request

# The options that change whether, when or how long a job runs, or who hears of it.
_NEED_A_GUARD = ("timezone", "catch_up", "rerun_if_lost", "retries", "timeout", "lock_group", "ping", "after")
_SET_BY_A_GUARD = re.compile(r"\$\{?(CRONLOCK_(?:TICK|ATTEMPT|FENCE))\b")
_RUNS_EVERYWHERE = "is a fleet job, and would run on every host: remove it, or apply it with guard: solo on one host"


def plan_unguarding(request: Request, tables: Sequence[Table]) -> Plan:
    """The plan's `rows` are the entries that the jobs would have had. Its `changes` have plain lines in their place."""
    plan = plan_changes(request, tables, IDLE_NETWORK)
    obstacles = [
        f"job {shown(row.name)} {obstacle}"
        for row in plan.rows
        for obstacle in _obstacles(row, plan.lineages[row.name].rows)
    ]
    if obstacles:
        raise Refusal("\n".join(["nothing was changed, as plain cron would run these differently:", *obstacles]))

    edits = Edits()
    for row in plan.rows:
        edits.put(row.table, row.index, [_plain_line(row)])
    before = {table.path: table for table in tables}
    guarded = {change.after.path: change.after for change in plan.changes}
    guarded.update((row.table.path, row.table) for row in plan.rows)
    changes = [Change(before[path], edits.applied_to(table)) for path, table in guarded.items()]
    changes = [change for change in changes if change.alters_text]
    return replace(plan, changes=changes, warnings=plan.warnings if changes else [])


def _obstacles(row: Row, earlier: Sequence[Row]) -> Iterator[str]:
    job = _job_of(row)
    # A list that merely drops `guard` must not start a fleet job on every host.
    if any(each.managed_job and each.managed_job.guard == CRONLOCK for each in (row, *earlier)):
        yield _RUNS_EVERYWHERE
    options = [name for name in _NEED_A_GUARD if getattr(job, name)]
    if has_month_ends(job.schedule):
        options.append(f"the month end in {shown(job.schedule)}")
    options += (f"a file for the secret {name} of its job_env" for name in job.secret_env)
    if job.output == QUIET:
        options.append(f"output: {QUIET}")
    if options:
        yield f"has {', '.join(options)}, which cron has not: take that out of the job"
    variable = _SET_BY_A_GUARD.search(job.command)
    if variable:
        yield f"uses {variable[1]}, which only a guard sets: take that out of its command"
    if row.is_paused:
        yield "is paused, and would start: resume it, or set disabled: true"


def _plain_line(row: Row) -> str:
    job = _job_of(row)
    line = row.table.head_for(job.schedule, job.user) + _plain_command(job, row.table.dialect)
    return DISABLED + line if row.is_disabled else line


def _plain_command(job: Job, dialect: Dialect) -> str:
    """The command as it was typed, if cron then gives the shell just what the guard did."""
    written = job.command.replace("%", "\\%") if "%" in dialect.escapable else job.command
    if job.job_env or dialect.received(written) != job.command:
        written = f"{render_shell(job)} {shell.quote_always(job.command)}"
    return f"cd {_folder_word(job.chdir)} || exit; {written}" if job.chdir else written


def _folder_word(path: str) -> str:
    home = re.match(r"~[\w.-]*(/|$)", path)
    if home is None:
        return shell.quote(path)
    rest = path[home.end() :]
    return home[0] + (shell.quote(rest) if rest else "")


def _job_of(row: Row) -> Job:
    if row.managed_job is None:
        raise ValueError(f"{row.where} is not an entry")
    return row.managed_job
