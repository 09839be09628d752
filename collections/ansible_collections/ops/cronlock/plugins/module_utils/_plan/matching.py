"""Finds the lines that a task's jobs already have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._crontab.dialect import unescape
from .._crontab.table import DISABLED, PAUSED, Row, Table
from .options import Job, Request


@dataclass
class Match:
    job: Job
    table: Table
    rows: list[Row]  # Those in its own table first. The job is to have at most one.
    markers: list[int]  # Its markers in its own table, with or without a line after them.
    warnings: list[str]

    @property
    def previous(self) -> Row | None:
        """The line whose lock the job carries on with."""
        return next((row for row in self.rows if row.locks), self.rows[0] if self.rows else None)


def set_of(row: Row) -> str | None:
    return row.entry.job_set if row.entry and not row.entry.adopted else None


class Matcher:
    def __init__(self, tables: Sequence[Table], request: Request) -> None:
        self._request = request
        self._tables = {table.path: table for table in tables}
        self._markers: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._named: dict[str, list[Row]] = defaultdict(list)
        self._foreign: dict[tuple[str, str], list[Row]] = defaultdict(list)
        self._unmarked: dict[tuple[str, str, str, str], list[Row]] = defaultdict(list)
        self._matched: set[Row] = set()
        for table in tables:
            for index, name in table.markers.items():
                self._markers[table.path, name].append(index)
            for row in () if table.is_stray else table.rows:
                self._index(row)

    def match(self, job: Job) -> Match:
        named = self._named.get(job.name, [])
        here = [row for row in named if row.table.path == job.path]
        namesakes = [row for row in named if row.table.path != job.path and set_of(row)]
        moved = [row for row in namesakes if self._is_moved(row, job)]
        identical = (
            self._unmarked.pop((job.path, job.entry.schedule, job.user, job.entry.command), []) if job.entry else []
        )
        rows = here + identical + moved
        self._matched.update(rows)
        warnings = [
            f"its entry moves from job_set {set_of(row)!r} to {self._request.job_set!r}: is the name used twice?"
            for row in here
            if job.entry and set_of(row) not in (None, self._request.job_set)
        ]
        warnings += (f"it moves here from {row.where}" for row in moved if job.entry and row.user != job.user)
        if not here:
            warnings += (
                f"{row.where} has an entry of the same name, which stays: if it is the same job, remove it there"
                for row in namesakes
                if row not in moved
            )
        return Match(job, self._tables[job.path], rows, self._markers.get((job.path, job.name), []), warnings)

    def twins_of(self, job: Job) -> Iterable[Row]:
        """Unguarded lines that run the job's command and that no job took over."""
        alike = self._foreign.pop((job.user, job.entry.command), []) if job.entry else []
        return (row for row in alike if row not in self._matched and not row.locks)

    def unlisted(self) -> list[Row]:
        rows = (row for named in self._named.values() for row in named)
        return [row for row in rows if set_of(row) == self._request.job_set and row not in self._matched]

    def _index(self, row: Row) -> None:
        if set_of(row):
            self._named[row.name].append(row)
            return
        # ansible.builtin.cron disables a line with a bare #. After `# `, it is somebody's comment.
        if row.marker and (row.off in ("", PAUSED) or (row.off == DISABLED and row.text[1] not in " \t")):
            self._named[row.marker].append(row)
        if not row.off:
            for command in {row.bare_command, unescape(row.written.strip(), "%")}:
                self._foreign[row.user, command].append(row)
                if row.marker is None:
                    self._unmarked[row.table.path, row.schedule.lower(), row.user, command].append(row)

    def _is_moved(self, row: Row, job: Job) -> bool:
        """Two users may each have a job of one name, so it takes more than the name to make a move."""
        alike = [row.user == job.user, job.entry is not None and row.command == job.entry.command]
        if self._request.is_list:
            return set_of(row) == self._request.job_set and (self._request.exclusive or any(alike))
        return all(alike)
