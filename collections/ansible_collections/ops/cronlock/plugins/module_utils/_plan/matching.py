"""Finds the lines that a task's jobs already have. In doubt, a line is somebody else's, and stays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._core.job import Job
from .._crontab.dialect import unescape
from .._crontab.faults import meaning_of
from .._crontab.table import DISABLED, Row, Table
from .replacing import Replacements, has_generated_name
from .request import Request, Wanted


@dataclass
class Match:
    wanted: Wanted
    table: Table
    rows: list[Row]  # Those in its own table first. The job is to have at most one.
    replaced: list[Row]  # Those of `rows` that its `replaces` names.
    markers: list[int]  # Its markers in its own table, with or without a line after them.
    warnings: list[str]

    @property
    def previous(self) -> Row | None:
        """The line whose lock the job carries on with."""
        for row in self.rows:
            if row.locks:
                return row
        return self.rows[0] if self.rows else None

    @property
    def line_to_reuse(self) -> int | None:
        """Where in its table the entry goes. None for the end."""
        if self.rows and self.rows[0].table is self.table:
            return self.rows[0].index
        return self.markers[0] if self.markers else None


def set_of(row: Row) -> str | None:
    return row.entry.job_set if row.entry and not row.entry.adopted else None


class Matcher:
    def __init__(self, tables: Sequence[Table], request: Request) -> None:
        self._request = request
        self._tables = {table.path: table for table in tables}
        self._markers: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._named: dict[str, list[Row]] = defaultdict(list)
        self._foreign: dict[tuple[str, str], list[Row]] = defaultdict(list)
        self._unmarked: dict[tuple[str, object, str, str], list[Row]] = defaultdict(list)
        named_paths = {wanted.place.path for wanted in request.wanted}
        for table in tables:
            for index, name in table.markers.items():
                self._markers[table.path, name].append(index)
            # A deleted user's table still holds our entries. A leftover in cron.d is somebody's backup.
            if not table.is_stray or table.owner or table.path in named_paths:
                for row in table.rows:
                    self._index(row)
        self._replacements = Replacements(request.wanted, self._named)
        self._matched = set(self._replacements.claimed)

    def match(self, wanted: Wanted) -> Match:
        replaced = self._replacements.rows_for(wanted)
        named = [row for row in self._named.get(wanted.name, []) if row not in self._replacements.claimed]
        in_table = [row for row in named if row.table.path == wanted.place.path]
        elsewhere = [row for row in named if row.table.path != wanted.place.path and row.entry]
        here = [row for row in in_table if self._is_own(row, wanted)]
        is_new = not here
        here += (row for row in replaced if row.table.path == wanted.place.path)
        self._matched.update(here)
        identical = self._identical_lines(wanted, here)
        moved = [row for row in elsewhere if self._is_moved(row, wanted)]
        moved += (row for row in replaced if row.table.path != wanted.place.path)
        rows = here + identical + moved
        self._matched.update(rows)

        namesakes = [row for row in in_table + elsewhere if row not in rows]
        markers_of_others = {row.index - 1 for row in namesakes if row.table.path == wanted.place.path}
        markers = [
            index for index in self._markers.get((wanted.place.path, wanted.name), []) if index not in markers_of_others
        ]
        warnings = self._unnamed_changes(wanted, rows)
        warnings += self._replacements.warnings_for(wanted, is_new)
        if is_new:
            warnings += map(self._about_namesake, namesakes)
        return Match(wanted, self._tables[wanted.place.path], rows, replaced, markers, warnings)

    def twins_of(self, job: Job) -> Iterable[str]:
        """A warning for each unguarded or adopted line that runs the job's command, and that no job took over."""
        for row in self._foreign.pop((job.user, job.command), []):
            if row in self._matched:
                continue
            if row.is_adopted:
                yield f"{row.where} runs the same command under its own lock: to end that, set replaces: {row.name!r}"
            elif not row.locks:
                yield f"{row.where} runs the same command unguarded"

    def unlisted(self) -> list[Row]:
        rows = (row for named in self._named.values() for row in named)
        return [row for row in rows if set_of(row) == self._request.job_set and row not in self._matched]

    def _index(self, row: Row) -> None:
        if set_of(row):
            self._named[row.name].append(row)
            return
        # ansible.builtin.cron disables a line with a bare #. After `# `, it is somebody's comment.
        is_disabled_job = row.prefix == DISABLED and row.text[1] not in " \t"
        if row.name and (row.is_enabled or row.is_paused or is_disabled_job):
            self._named[row.name].append(row)
        if not row.is_enabled:
            return
        commands = {unescape(row.written.strip(), "%")}
        if not row.standard_input:  # `mail%text` is another job than `mail`.
            commands.add(row.bare_command)
        for command in commands:
            self._foreign[row.user, command].append(row)
            if row.marker is None:
                self._unmarked[row.table.path, meaning_of(row.schedule), row.user, command].append(row)

    def _is_own(self, row: Row, wanted: Wanted) -> bool:
        """Of the lines with the job's name in its own table, another set's is another job unless it is just alike."""
        return set_of(row) in (None, self._request.job_set) or _is_alike(row, wanted.job)

    def _is_moved(self, row: Row, wanted: Wanted) -> bool:
        """Two users, or two files, may each have a job of one name, so it takes more than the name to make a move."""
        if has_generated_name(row):
            return True
        if set_of(row) != self._request.job_set:
            return False
        if not self._request.is_list:
            return _is_alike(row, wanted.job)
        has_command = wanted.job is not None and row.command == wanted.job.command
        return self._request.exclusive or row.user == wanted.user or has_command

    def _identical_lines(self, wanted: Wanted, own_rows: Sequence[Row]) -> list[Row]:
        """Lines with no name that do just what the job does. Under other variables, a line does something else."""
        if wanted.job is None:
            return []
        key = (wanted.place.path, meaning_of(wanted.job.schedule), wanted.user, wanted.job.command)
        lines = [row for row in self._unmarked.get(key, []) if row not in self._matched and _agrees(row, wanted.job)]
        if not lines:
            return []
        variables = (own_rows or lines)[0].environment
        return [row for row in lines if row.environment == variables]

    def _unnamed_changes(self, wanted: Wanted, rows: Sequence[Row]) -> list[str]:
        """What happens to lines that the task did not point to."""
        changes = []
        for row in rows:
            if row in self._replacements.claimed:
                continue
            is_elsewhere = row.table.path != wanted.place.path
            if wanted.job is None:
                if is_elsewhere:
                    changes.append(f"its entry in {row.where} is removed")
            elif row is not rows[0]:
                changes.append(f"{row.where} is a second line of this job, and is removed")
            elif is_elsewhere:
                changes.append(f"it moves here from {row.where}")
            elif set_of(row) not in (None, self._request.job_set):
                changes.append(f"its entry moves from job_set {set_of(row)!r} to {self._request.job_set!r}")
        return changes

    def _about_namesake(self, row: Row) -> str:
        if row.is_adopted:
            return f"{row.where} is an adopted line of the same name, which stays: to reach it, set user and cron_file"
        of_set = "" if set_of(row) == self._request.job_set else f" in job_set {set_of(row)!r}"
        return f"{row.where} has an entry of the same name{of_set}, which stays: if it is the same job, remove it there"


def _is_alike(row: Row, job: Job | None) -> bool:
    if job is None:
        return False
    has_schedule = meaning_of(row.schedule) == meaning_of(job.schedule)
    return has_schedule and row.user == job.user and row.command == job.command


def _agrees(row: Row, job: Job) -> bool:
    return all(row.environment.get(name, value) == value for name, value in job.job_env)
