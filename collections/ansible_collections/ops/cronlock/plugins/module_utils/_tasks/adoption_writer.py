"""Carries out an adoption or its undoing, in one table or in many."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._crontab.table import Change, Row, Table
from .._host import users
from .._host.crontab_writer import back_up, write_all
from .._host.crontabs import Crontabs
from .._plan.adoption import AdoptionRequest
from .._refusal import shown
from .._store.layout import Layout
from .commit import Preparation
from .runnable import require_runnable, users_refused


@dataclass(frozen=True)
class Written:
    changed: bool  # A table, or what its guards need.
    changes: list[Change]
    jobs: list[Row]  # The chosen lines that are now adopted.
    backups: dict[str, str]  # By the table's path.
    warnings: list[str]


def write_adoption(
    tables: Sequence[Change],
    request: AdoptionRequest,
    crontabs: Crontabs,
    layout: Layout,
    *,
    backup: bool,
    check_mode: bool,
) -> Written:
    """`tables` has each table that the task covers, changed or not. The caller holds the host lock."""
    changes = [change for change in tables if change.alters_text]
    jobs = [row for change in tables for row in request.choice.rows_of(change.after) if row.is_adopted]
    rows = [row for row in jobs if row.entry and row.entry.program == layout.program(row.entry.guard)]
    rows = [row for row in rows if not _has_metrics_dir_of_its_own(row, request)]
    require_runnable(rows, crontabs)
    preparation = Preparation(crontabs, layout, check_mode)
    preparation.prepare(changes, rows)
    backups = {}
    adopted_before = _all_adopted(change.before for change in tables)
    adopted_after = _all_adopted(change.after for change in tables)
    with preparation.replacing(adopted_before, adopted_after):
        if not check_mode:
            if backup:
                backups = {change.before.path: back_up(change.before) for change in changes}
            write_all(crontabs, changes)
    warnings = [*_owned_by_other_tasks(changes), *preparation.warnings, *users_refused(rows)]
    return Written(bool(changes) or preparation.changed, changes, jobs, backups, warnings)


def _has_metrics_dir_of_its_own(row: Row, request: AdoptionRequest) -> bool:
    """Its user may have written that folder into the line, and root must not make a file of theirs there."""
    is_another_users = row.table.owner not in ("", users.current_user())
    return is_another_users and row.entry is not None and row.entry.metrics_dir not in ("", request.metrics_dir)


def changed_rows(changes: Iterable[Change]) -> Iterator[Row]:
    """Each as it is under its guard, where it has a name. Adoption moves no line."""
    for before, after in changes:
        for row in (*before.rows, *after.rows):
            if row.is_adopted and before.lines[row.index] != after.lines[row.index]:
                yield row


def _all_adopted(tables: Iterable[Table]) -> list[Row]:
    """Chosen or not, as the lines of one command share their records."""
    return [row for table in tables for row in table.rows if row.is_adopted]


def _owned_by_other_tasks(changes: Sequence[Change]) -> list[str]:
    """A warning for each newly adopted line that has Ansible's marker."""
    new_tables = {change.after for change in changes}
    return [
        f"{row.where} is job {shown(row.name)} of an ansible.builtin.cron task, whose next run will unguard it: "
        "change that task to ops.cronlock.cron_guarded"
        for row in changed_rows(changes)
        if row.marker and row.table in new_tables
    ]
