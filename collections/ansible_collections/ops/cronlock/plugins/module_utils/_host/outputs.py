"""Reads back the output that guards kept on this host. The job's user wrote the files, so none of it is trusted."""

from __future__ import annotations

from .._core import history
from .._core.text import printable
from .._crontab.table import Row
from .._guard.reports.output_files import Kept, OutputFiles
from . import launchers, records, users


def last_output(row: Row) -> history.Run | None:
    files = _files_of(row)
    recent = files.recent() if files else []
    return _shown(recent[0]) if recent else None


def last_failure(row: Row) -> history.Run | None:
    files = _files_of(row)
    kept = files.last_failure() if files else None
    return _shown(kept) if kept else None


def _files_of(row: Row) -> OutputFiles | None:
    if row.job is None:
        return None
    return OutputFiles(launchers.layout_of(records.program_of(row)).state, users.uid_of(row.user), row.job)


def _shown(kept: Kept) -> history.Run:
    run = kept.run
    run = run.replace(host=printable(run.host), note=printable(run.note), job=printable(run.job))
    return run.replace(output=kept.tail.text(), is_output_cut=kept.tail.cut > 0)
