"""Reads back the output that guards kept on this host. The job's user wrote the files, so none of it is trusted."""

from __future__ import annotations

from dataclasses import dataclass

from .._core import history
from .._core.text import printable
from .._crontab.table import Row
from .._guard.reports.output_files import Kept, OutputFiles
from . import launchers, records, users


@dataclass(frozen=True)
class KeptOutput:
    run: history.Run
    text: str  # Valid Unicode, without secrets, and with control characters written as escapes.
    is_cut: bool  # The run printed more before this.


def last_output(row: Row) -> KeptOutput | None:
    files = _files_of(row)
    recent = files.recent() if files else []
    return _shown(recent[0]) if recent else None


def last_failure(row: Row) -> KeptOutput | None:
    files = _files_of(row)
    kept = files.last_failure() if files else None
    return _shown(kept) if kept else None


def _files_of(row: Row) -> OutputFiles | None:
    if row.job is None:
        return None
    return OutputFiles(launchers.layout_of(records.program_of(row)).state, users.uid_of(row.user), row.job)


def _shown(kept: Kept) -> KeptOutput:
    run = kept.run
    run = run.replace(host=printable(run.host), note=printable(run.note), job=printable(run.job))
    return KeptOutput(run, kept.tail.text(), is_cut=kept.tail.cut > 0)
