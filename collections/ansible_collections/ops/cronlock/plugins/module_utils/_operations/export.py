"""Turns a host's lines into jobs, for the playbook ops.cronlock.export."""

from __future__ import annotations

from collections.abc import Sequence

from .._crontab.table import Row, Table
from .._host import users
from .._host.cron.tables import Crontabs
from .._host.inspect.disk import Scripts
from .._host.install import launchers
from .._model.secrets import redacted
from .._plan.adopt.export import Exported, ExportFacts, export_lines, naming_for
from .adopt import HostPlan, adoption_of, default_request
from .prepare import describe_host
from .results import Params, Result


def export(params: Params, check_mode: bool) -> Result:
    crontabs = Crontabs()
    layout = launchers.layout_for(params["bin_dir"])
    tables = [table for table in crontabs.read_all() if table.exists]
    facts = ExportFacts(describe_host(crontabs, layout), users.known_in(tables), Scripts())
    result = export_result(tables, adoption_of(tables, default_request(layout.bin_dir), crontabs), facts)
    return {**result, "unreadable": crontabs.unreadable, "changed": False}


def export_result(tables: Sequence[Table], adoption: HostPlan, facts: ExportFacts) -> Result:
    exported = export_lines(tables, adoption.changes, facts)
    skipped = sorted(adoption.skipped_lines + exported.skipped, key=lambda line: (line.row.table.path, line.row.index))
    names = {name for table in tables for name in (*table.markers.values(), *table.entry_names)}
    return {
        "jobs": [_job_result(job) for job in exported.jobs],
        "skipped_lines": [_skipped_result(row, reason) for row, reason in skipped],
        "skipped_tables": [
            {"table": _short_label(table), "reason": why.message} for table, why in adoption.skipped_tables.items()
        ],
        "names": sorted(map(redacted, names)),
    }


def _job_result(job: Exported) -> Result:
    return {
        "options": job.options,
        "naming": job.naming._asdict(),
        "table": _short_label(job.row.table),
        "variables": job.table_variables,
        "comment": job.comment,
    }


def _skipped_result(row: Row, reason: str) -> Result:
    label = redacted(row.marker) if row.marker else naming_for(row).stem
    return {"label": label, "where": f"{_short_label(row.table)} line {row.index + 1}", "reason": reason}


def _short_label(table: Table) -> str:
    """The same under any cron."""
    return f"the crontab of {table.owner}" if table.owner else table.path
