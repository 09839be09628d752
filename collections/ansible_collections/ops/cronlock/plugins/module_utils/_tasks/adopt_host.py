"""The steps of cron_guarded_adopt with all_tables: one plan for the host, written whole or not at all."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .._crontab.table import SYSTEM_TABLE, Change, Table, rows_in
from .._host import launchers
from .._host.crontab_writer import why_unwritable
from .._host.crontabs import Crontabs
from .._host.lock import host_lock
from .._host.packages import owned_by_packages
from .._plan import adoption
from .._refusal import Failure, Refusal, shown
from .adopt import plan_adoption, read_request, unadopted_result
from .adoption_writer import changed_rows, write_adoption
from .results import Params, Result, job_result

_BY_NAME = "name it as cron_file in a task of cron_guarded_adopt"


@dataclass
class HostPlan:
    tables: list[Change] = field(default_factory=list)  # Each table that it covers, changed or not.
    skipped_lines: list[adoption.Skipped] = field(default_factory=list)
    skipped_tables: dict[Table, Failure] = field(default_factory=dict)

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.tables if change.alters_text]


def adopt_host(params: Params, check_mode: bool) -> Result:
    if params["cron_file"]:
        raise Refusal(f"all_tables cannot be limited to cron_file {shown(params['cron_file'])}: remove one of the two")
    crontabs = Crontabs()
    layout = launchers.layout_for(params["bin_dir"])
    request = read_request(params, layout.bin_dir)
    request = replace(request, choice=replace(request.choice, user=params["user"] or None))
    with host_lock(check_mode):
        tables = crontabs.read_all()
        if params["state"] == "present":
            plan = adoption_of(tables, request, crontabs)
        else:
            plan = _restoration_of(tables, request.choice, crontabs)
        written = write_adoption(plan.tables, request, crontabs, layout, backup=params["backup"], check_mode=check_mode)
    return {
        "changed": written.changed,
        "changes": written.changes,
        "jobs": [job_result(row) for row in written.jobs],
        "changed_lines": [{**unadopted_result(row), "name": row.name} for row in changed_rows(written.changes)],
        "skipped_lines": [{**unadopted_result(row), "reason": reason} for row, reason in plan.skipped_lines],
        "skipped_tables": [{"file": table.path, "reason": why.reason} for table, why in plan.skipped_tables.items()],
        "unreadable": crontabs.unreadable,
        "backup_files": written.backups,
        "warnings": crontabs.unreadable + written.warnings,
    }


def adoption_of(tables: Sequence[Table], request: adoption.AdoptionRequest, crontabs: Crontabs) -> HostPlan:
    left = _tables_to_leave(tables, crontabs)
    plan = HostPlan()
    for table, reason in left.items():
        if any(row.is_enabled and not row.entry for row in request.choice.rows_of(table)):
            plan.skipped_tables[table] = reason
    chosen = [table for table in tables if table not in left]
    for table, planned in zip(chosen, plan_adoption(chosen, tables, request)):
        plan.tables.append(Change(table, planned.table))
        plan.skipped_lines += planned.skipped
    return plan


def _restoration_of(tables: Sequence[Table], choice: adoption.Choice, crontabs: Crontabs) -> HostPlan:
    """Whichever task adopted them, and whoever owns the file."""
    plan = HostPlan()
    for table in dict.fromkeys(row.table for row in rows_in(tables) if row.is_adopted):
        change = Change(table, adoption.restore(table, choice))
        barred = crontabs.program.why_barred(table.owner)
        if barred and change.alters_text:
            plan.skipped_tables[table] = barred
        else:
            plan.tables.append(change)
    return plan


def _tables_to_leave(tables: Sequence[Table], crontabs: Crontabs) -> dict[Table, Failure]:
    packaged = owned_by_packages(table.path for table in tables if not table.owner)
    names_of_file = Counter(os.path.realpath(table.path) for table in tables if not table.is_stray)

    def why_left(table: Table) -> Failure | None:
        if table.is_stray:
            return table.dropped
        if table.owner:
            return why_unwritable(crontabs, table)
        if table.path == SYSTEM_TABLE:
            return Failure(f"it is the system's own: move your lines to /etc/cron.d, or {_BY_NAME}")
        if isinstance(packaged, Failure):
            return Failure(f"a package may own it, as {packaged}: if none does, {_BY_NAME}")
        if table.path in packaged:
            return Failure(f"a package owns it, and an upgrade may replace it: to guard it all the same, {_BY_NAME}")
        if names_of_file[os.path.realpath(table.path)] > 1:
            return Failure("cron loads this file twice, through a link: remove the link")
        return why_unwritable(crontabs, table)

    reasons = {table: why_left(table) for table in tables}
    return {table: reason for table, reason in reasons.items() if reason}
