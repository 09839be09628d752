"""What the playbook ops.cronlock.adopt would do with each line. It is adoption's own plan, left unwritten."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.secrets import redacted
from .._core.status import Forecast
from .._crontab.table import SYSTEM_TABLE, Row, Table, rows_in
from .._host import file_rules, launchers
from .._host.crontabs import Crontabs
from .._host.packages import owned_by_packages
from .._refusal import Problem, Refusal
from .adopt import adoption_of, default_request
from .runnable import require_runnable


def forecasts(crontabs: Crontabs, tables: Sequence[Table]) -> dict[Row, Forecast]:
    packaged = owned_by_packages(table.path for table in tables if not table.owner)
    open_rows = [row for row in rows_in(tables) if _is_open_to_adoption(row)]
    try:
        left = _lines_left(crontabs, [table for table in tables if _is_read_by_cron(table)])
    except Refusal as refusal:
        left = dict.fromkeys(open_rows, f"adoption would fail on this host: {refusal}")
    left.update((row, "cron does not read its file") for row in open_rows if not _is_read_by_cron(row.table))
    foreseen = {}
    for row in rows_in(tables):
        is_taken = row not in left if _is_open_to_adoption(row) else None
        foreseen[row] = Forecast(_is_packaged(row, packaged), is_taken, redacted(left.get(row, "")))
    return foreseen


def _is_packaged(row: Row, packaged: frozenset[str] | Problem) -> bool | None:
    """Whether a package owns the line. None if that cannot be told."""
    if row.table.owner or (row.entry and not row.is_adopted):
        return False
    if row.table.path == SYSTEM_TABLE:  # Cron's package ships it with only these, and people add their own.
        return "run-parts" in row.written
    return None if isinstance(packaged, Problem) else row.table.path in packaged


def _is_open_to_adoption(row: Row) -> bool:
    return row.is_enabled and not row.entry


def _is_read_by_cron(table: Table) -> bool:
    return bool(table.owner) or file_rules.is_system_file(table.path)


def _lines_left(crontabs: Crontabs, tables: Sequence[Table]) -> dict[Row, str]:
    request = default_request(launchers.layout_for(None).bin_dir)
    plan = adoption_of(tables, request, crontabs)
    require_runnable([row for change in plan.changes for row in change.after.rows if row.is_adopted], crontabs)
    left = dict(plan.skipped_lines)
    for table, failure in plan.skipped_tables.items():
        left.update(dict.fromkeys(table.rows, f"its whole file is left, as {failure}"))
    return left
