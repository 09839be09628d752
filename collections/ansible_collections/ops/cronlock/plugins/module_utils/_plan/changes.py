"""Works out the crontabs that a task asks for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._crontab.dialect import BUSYBOX, Dialect
from .._crontab.entry import AUTO, CRONLOCK, Entry, render
from .._crontab.table import CRON_D, DISABLED, MARKER, PAUSED, Change, Row, Table
from .._refusal import Refusal, about_job, shown
from .locks import assign_locks
from .matching import Match, Matcher, set_of
from .options import Request
from .ports import Network
from .takeover import changes_of_meaning, keeps_its_guard_inside


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)  # In the order in which to write them.
    rows: list[Row] = field(default_factory=list)  # The wanted entries, as they will stand.
    replaced: list[Row] = field(default_factory=list)  # The lines that go, or are written anew.
    # Lines whose next run would not meet a run that is going now, each with its new entry.
    relocked: list[tuple[Row, Entry]] = field(default_factory=list)
    # Hand-written cronlock lines whose key an entry takes over, with that entry.
    keys_kept: list[tuple[Row, Entry]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Edits:
    def __init__(self) -> None:
        self.replaced: dict[str, dict[int, list[str]]] = defaultdict(dict)
        self.added: dict[str, list[str]] = defaultdict(list)

    def remove(self, row: Row) -> None:
        self.replaced[row.table.path][row.index] = []
        if row.marker == row.name:
            self.replaced[row.table.path][row.index - 1] = []

    def apply(self, table: Table) -> Table:
        if not self.replaced.get(table.path) and table.path not in self.added:
            return table
        after = table.edited(self.replaced[table.path]).extended(self.added[table.path])
        if after.text == table.text:
            return table
        return replace(after, exists=bool(table.owner or after.text.strip()))


def plan_changes(request: Request, tables: Sequence[Table], network: Network) -> Plan:
    matcher = Matcher(tables, request)
    matches = [matcher.match(job) for job in request.jobs]
    plan, edits = Plan(), Edits()
    plan.replaced = [row for match in matches for row in match.rows] + (matcher.unlisted() if request.exclusive else [])
    wanted = {match.job.name: (match, match.job.entry) for match in matches if match.job.entry}
    entries = assign_locks(wanted, tables, set(plan.replaced), network)
    for row in plan.replaced:
        edits.remove(row)
    taken_over = {row for match, entry in wanted.values() for row in match.rows}
    removed = {(row.user, row.command): [row] for row in plan.replaced if row not in taken_over}
    for match in matches:
        edits.replaced[match.table.path].update((index, []) for index in match.markers)
        if match.job.entry:
            entry = _place(match, entries[match.job.name], edits)
            # A new job with the command of one that goes is that job under a new name.
            _note_lock_changes(plan, match.rows or removed.get((entry.user, entry.command), []), entry)
            if match.previous and not set_of(match.previous):
                match.warnings += changes_of_meaning(match.previous, entry)
            match.warnings += (f"{row.where} runs the same command unguarded" for row in matcher.twins_of(match.job))
        plan.warnings += (f"job {shown(match.job.name)}: {warning}" for warning in match.warnings)
    after = {table.path: edits.apply(table) for table in tables}
    plan.changes = _ordered_changes(tables, after, matches)
    marked = {(path, row.marker): row for path in {match.table.path for match in matches} for row in after[path].rows}
    plan.rows = [marked[match.table.path, match.job.name] for match in matches if match.job.entry]
    return plan


def _note_lock_changes(plan: Plan, rows: Sequence[Row], entry: Entry) -> None:
    for row in (row for row in rows if row.locks and not keeps_its_guard_inside(row, entry)):
        if row.locks[0] != entry.lock or row.user != entry.user:
            plan.relocked.append((row, entry))
        elif entry.guard == CRONLOCK and not entry.pinned and not row.entry:
            plan.keys_kept.append((row, entry))


def _ordered_changes(tables: Sequence[Table], after: Mapping[str, Table], matches: Sequence[Match]) -> list[Change]:
    """A move leaves its old table first: if the task is cut short, a missing job is safer than a twin."""
    changes = [Change(table, after[table.path]) for table in tables if after[table.path] is not table]
    for change in changes:
        _check_length(change)
    sources = {row.table.path for match in matches for row in match.rows if row.table is not match.table}
    return sorted(changes, key=lambda change: change.before.path not in sources)


def check_fits(written: str, dialect: Dialect) -> None:
    if dialect.excess(written):
        raise Refusal(
            f"with its guard the line is {dialect.excess(written)} bytes too long for {dialect.name}, which takes "
            f"{dialect.longest_command}: move the command into a script"
        )
    if dialect is BUSYBOX and "#" in written:
        raise Refusal(f"{dialect.name} would cut the line at its '#': move the command into a script, or remove the #")


def _check_length(change: Change) -> None:
    table = change.after
    is_read_by_cron = table.owner or table.path.startswith(CRON_D + "/")
    if is_read_by_cron and table.is_too_long and len(table.lines) > len(change.before.lines):
        raise Refusal(
            f"{table.label} would have {len(table.lines) - 1} lines, and {table.dialect.name} ignores a table of more "
            f"than {table.dialect.most_lines}: spread the jobs, which take two lines each, over several cron_file"
        )


def _place(match: Match, entry: Entry, edits: Edits) -> Entry:
    table = match.table
    row = match.rows[0] if match.rows and match.rows[0].table is table else None
    index = row.index if row else match.markers[0] if match.markers else None
    if entry.guard == CRONLOCK or entry.timeout == AUTO:
        entry = replace(entry, zone=table.zone_of(table.environment_at(index)))
    written = render(entry)
    with about_job(entry.name):
        check_fits(written, table.dialect)
        if table.dialect is BUSYBOX and entry.name.endswith("\\"):
            raise Refusal(f"{BUSYBOX.name} would join its marker to the next line: remove the \\ that ends its name")
    off = DISABLED if match.job.disabled else PAUSED if any(row.off == PAUSED for row in match.rows) else ""
    if off == PAUSED:
        match.warnings.append("it stays paused: resume it with the playbook ops.cronlock.resume")
    lines = [MARKER + entry.name, off + table.head_for(entry.schedule, entry.user) + written]
    if index is None:
        edits.added[table.path] += lines
    else:
        edits.replaced[table.path][index] = lines
    return entry
