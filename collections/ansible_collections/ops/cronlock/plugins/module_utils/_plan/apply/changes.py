"""Works out the crontabs that a task asks for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._crontab.dialect import BUSYBOX, Dialect
from ..._crontab.entry import one_for_each_reason, render, render_pauses
from ..._crontab.table import CRON_D, DISABLED, MARKER, Change, Row, Table
from ..._crontab.variables import without_secrets
from ..._model.job import CRONLOCK, Job
from ..._model.problems import Refusal, about_job, shown
from ..._model.ticks import fields_of
from .edits import moves_of_h
from .locks import LockAssigner, Network
from .matching import Match, Matcher, refuse_silent_renames, set_of
from .request import Request
from .schedules import hours_to_keep, risks_to_ticks
from .takeover import changes_of_meaning, keeps_its_guard_inside, variables_lost


class Succession(NamedTuple):
    """A line, and the job whose entry takes its place."""

    row: Row
    job: Job


class Lineage(NamedTuple):
    """What a job was until now."""

    rows: Sequence[Row] = ()
    former_names: tuple[str, ...] = ()  # Other hosts may still have it under those, even if this one never had it.


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)  # In the order in which to write them.
    rows: list[Row] = field(default_factory=list)  # The wanted entries, as they will stand.
    replaced: list[Row] = field(default_factory=list)  # The lines that go, or are written anew.
    removed: list[str] = field(default_factory=list)  # The names of the jobs that go for good.
    relocked: list[Succession] = field(default_factory=list)  # The next run would not meet one that is going now.
    regrouped: list[Succession] = field(default_factory=list)  # Its lock_group gets another name.
    lineages: dict[str, Lineage] = field(default_factory=dict)  # By the names of the wanted jobs.
    keys_kept: list[Succession] = field(default_factory=list)  # The key of a hand-written cronlock lives on.
    assumed_free: set[int] = field(default_factory=set)  # Ports that the task has yet to try.
    warnings: list[str] = field(default_factory=list)


class Edits:
    """What is to happen to the lines of each table."""

    def __init__(self) -> None:
        self._replaced: dict[str, dict[int, list[str]]] = defaultdict(dict)
        self._added: dict[str, list[str]] = defaultdict(list)

    def remove_line(self, table: Table, index: int) -> None:
        self._replaced[table.path][index] = []

    def remove(self, row: Row) -> None:
        self.remove_line(row.table, row.index)
        if row.marker == row.name:
            self.remove_line(row.table, row.index - 1)

    def put(self, table: Table, index: int | None, lines: list[str]) -> None:
        """In place of that line, or else at the end."""
        if index is None:
            self._added[table.path] += lines
        else:
            self._replaced[table.path][index] = lines

    def applied_to(self, table: Table) -> Table:
        if table.path not in self._replaced and table.path not in self._added:
            return table
        after = table.edited(self._replaced[table.path]).extended(self._added[table.path])
        if after.text == table.text:
            return table
        return replace(after, exists=bool(table.owner or after.text.strip()))


def plan_changes(request: Request, tables: Sequence[Table], network: Network) -> Plan:
    matcher = Matcher(tables, request)
    matches = [matcher.match(wanted) for wanted in request.wanted]
    if request.is_list:
        refuse_silent_renames([match.wanted for match in matches if not match.rows], matcher.unlisted())
    unlisted = matcher.unlisted() if request.exclusive else []
    spared = [row for row in unlisted if row.name in request.spared]
    unlisted = [row for row in unlisted if row.name not in request.spared]
    plan = Plan(replaced=[row for match in matches for row in match.rows] + unlisted)
    plan.warnings += (f"exclusive removes job {shown(row.name)} from {row.where}" for row in unlisted)

    plan.warnings += (
        f"job {shown(row.name)} in {row.where} stays, as the inventory lists it. It is in job_set "
        f"{request.job_set!r}, which does not take the inventory's lists: apply the role without that set to move it"
        for row in spared
    )

    present = [(match, match.wanted.job) for match in matches if match.wanted.job]
    assigner = LockAssigner(tables, set(plan.replaced), network)
    jobs = assigner.assign(present)
    plan.assumed_free = assigner.assumed_free

    edits = Edits()
    for row in plan.replaced:
        edits.remove(row)
    for match in matches:
        for index in match.markers:
            edits.remove_line(match.table, index)

    # A new job with the command of one that goes is that job under a new name.
    taken_over = {row for match, job in present for row in match.rows}
    plan.removed = list(dict.fromkeys(row.name for row in plan.replaced if row not in taken_over))
    renamed = {(row.user, row.command): [row] for row in plan.replaced if row not in taken_over}
    for match, unlocked in present:
        earlier = match.rows or renamed.get((unlocked.user, unlocked.command), [])
        job = _place(match, jobs[unlocked.name], earlier, edits)
        _note_lock_changes(plan, earlier, job)
        former_names = [row.name for row in earlier if set_of(row)] + list(match.wanted.replaces)
        plan.lineages[job.name] = Lineage(earlier, tuple(former_names))
        match.warnings += moves_of_h(match.wanted, earlier, job)
        if match.previous and not set_of(match.previous):
            match.warnings += changes_of_meaning(match.previous, job)
        variables = match.table.environment_at(match.line_to_reuse)
        for row in match.replaced:
            match.warnings += variables_lost(row, job, variables)
        match.warnings += matcher.twins_of(job)
    for match in matches:
        plan.warnings += (f"job {shown(match.wanted.name)}: {warning}" for warning in match.warnings)

    after = {table.path: edits.applied_to(table) for table in tables}
    plan.changes = _ordered_changes(tables, after, matches)
    plan.rows = _placed_rows(request, after)
    plan.warnings += (f"job {shown(row.name)}: {risk}" for row in plan.rows for risk in risks_to_ticks(row))
    return plan


def check_fits(written: str, dialect: Dialect) -> None:
    if dialect.excess(written):
        raise Refusal(
            f"with its guard the line is {dialect.excess(written)} bytes too long for {dialect.name}, which takes "
            f"{dialect.longest_command}: move the command into a script"
        )
    if dialect.is_a(BUSYBOX) and "#" in written:
        raise Refusal(f"{dialect.name} would cut the line at its '#': move the command into a script, or remove the #")


def _place(match: Match, job: Job, earlier: Sequence[Row], edits: Edits) -> Job:
    """Write its entry, which keeps the pauses of its `earlier` lines. Return the job, with cron's zone."""
    table = match.table
    index = match.line_to_reuse
    if job.follows_ticks and not job.timezone:
        job = job.replace(zone=table.zone_of(table.environment_at(index)))
    written = render(without_secrets(job))
    with about_job(job.name):
        for name in match.wanted.needs_env:
            if name not in table.environment_at(index):
                raise Refusal(
                    f"it needs {shown(name)}, which {table.label} does not set: set it there first, with "
                    f"`ansible.builtin.cron: {{env: true, name: {name}, job: VALUE}}`"
                )
        check_fits(written, table.dialect)
        if table.dialect.is_a(BUSYBOX) and job.name.endswith("\\"):
            raise Refusal(f"{BUSYBOX.name} would join its marker to the next line: remove the \\ that ends its name")
    more_hours = hours_to_keep(earlier) if job.is_launched_each_minute else ()
    line = table.head_for(fields_of(job, more_hours), job.user) + written
    if match.wanted.disabled:
        line = DISABLED + line
    line = render_pauses(one_for_each_reason(pause for row in earlier for pause in row.pauses)) + line
    edits.put(table, index, [MARKER + job.name, line])
    return job


def _note_lock_changes(plan: Plan, rows: Sequence[Row], job: Job) -> None:
    for row in rows:
        if not row.locks or keeps_its_guard_inside(row, job):
            continue
        old_group = row.managed_job.lock_group if row.managed_job else ""
        if old_group and job.lock_group not in ("", old_group):
            plan.regrouped.append(Succession(row, job))
        if row.locks[0] != job.lock or row.user != job.user:
            plan.relocked.append(Succession(row, job))
        elif job.guard == CRONLOCK and not job.pinned and not row.managed_job:
            plan.keys_kept.append(Succession(row, job))


def _ordered_changes(tables: Sequence[Table], after: Mapping[str, Table], matches: Sequence[Match]) -> list[Change]:
    """A move leaves its old table first: if the task is cut short, a missing job is safer than a twin."""
    changes = [Change(table, after[table.path]) for table in tables if after[table.path] is not table]
    for change in changes:
        _check_length(change)
    sources = {row.table.path for match in matches for row in match.rows if row.table is not match.table}
    return sorted(changes, key=lambda change: change.before.path not in sources)


def _check_length(change: Change) -> None:
    table = change.after
    is_read_by_cron = table.owner or table.path.startswith(CRON_D + "/")
    if is_read_by_cron and table.is_too_long and len(table.lines) > len(change.before.lines):
        raise Refusal(
            f"{table.label} would have {len(table.lines) - 1} lines, and {table.dialect.name} ignores a table of more "
            f"than {table.dialect.most_lines}: spread the jobs, which take two lines each, over several cron_file"
        )


def _placed_rows(request: Request, after: Mapping[str, Table]) -> list[Row]:
    rows_by_name = {}
    for path in {wanted.place.path for wanted in request.wanted}:
        for row in after[path].rows:
            if set_of(row) == request.job_set:
                rows_by_name[path, row.name] = row
    return [rows_by_name[wanted.place.path, wanted.name] for wanted in request.wanted if wanted.job]
