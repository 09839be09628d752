"""Finds the lines that a task's jobs already have. In doubt, a line is somebody else's, and stays."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._crontab.adopted import is_generated_name
from ..._crontab.dialect import unescape
from ..._crontab.faults import meaning_of
from ..._crontab.table import DISABLED, Row, Table
from ..._crontab.variables import without_secrets
from ..._model.job import CRONLOCK, Job
from ..._model.problems import Refusal, shown
from .request import Request, Wanted
from .schedules import resolve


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
    return row.managed_job.job_set if row.managed_job and not row.managed_job.adopted else None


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
        elsewhere = [row for row in named if row.table.path != wanted.place.path and row.managed_job]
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


class Replacements:
    def __init__(self, jobs: Sequence[Wanted], named: Mapping[str, Sequence[Row]]) -> None:
        """`named` has the host's lines by their names."""
        self._named = named
        self._rows: dict[str, list[Row]] = defaultdict(list)
        self.claimed: set[Row] = set()
        heirs = _heirs_by_name(jobs)
        for name, heirs_by_user in heirs.items():
            for row in named.get(name, []):
                heir = heirs_by_user.get(row.user) or _heir_under_another_user(row, heirs_by_user.values())
                if heir:
                    self._rows[heir.name].append(row)
                    self.claimed.add(row)
        listed = {wanted.name for wanted in jobs}.union(heirs)
        self._users_with_other_lines = {row.user for name in named if name not in listed for row in named[name]}

    def rows_for(self, wanted: Wanted) -> list[Row]:
        return self._rows.get(wanted.name, [])

    def warnings_for(self, wanted: Wanted, is_new: bool) -> Iterator[str]:
        rows = self.rows_for(wanted)
        for row in rows:
            yield from _about_its_source(row, wanted)
        lines_named = Counter(row.name for row in rows)
        for name in wanted.replaces:
            if lines_named[name] > 1:
                yield f"{shown(name)} has {lines_named[name]} lines, and all go: check that the schedule covers them"
            # Later runs find nothing to replace, and nor does the first on a new host.
            if lines_named[name] or not is_new:
                continue
            staying = [row for row in self._named.get(name, []) if row not in self.claimed]
            if staying:
                yield f"{shown(name)} in {staying[0].where} has another user and command, so it stays: remove it there"
            elif wanted.user in self._users_with_other_lines:
                yield f"it replaces {shown(name)}, and no line has that name: if one is meant, cronctl lists the names"


def refuse_silent_renames(new_jobs: Sequence[Wanted], unlisted: Sequence[Row]) -> None:
    """Under a new name a fleet job has a new key, and any host that still has the old one runs it a second time."""
    doing: dict[object, list[Job]] = defaultdict(list)
    for row in unlisted:
        if row.managed_job and row.managed_job.guard == CRONLOCK and not row.is_disabled:
            doing[_work_of(row.managed_job)].append(row.managed_job)
    for wanted in new_jobs:
        job = wanted.job
        if job is None or job.guard != CRONLOCK:
            continue
        for old in doing.get(_work_of(job), []):
            has_same_times = meaning_of(resolve(wanted.typed_schedule, old.name)) == meaning_of(old.schedule)
            if has_same_times and job.key != old.key:
                raise Refusal(
                    f"job {shown(job.name)} differs only in its name from job {shown(old.name)}, which is not listed, "
                    f"and the two would each run. To rename it, set replaces: {old.name!r} and key: {old.key!r}. "
                    "To have both, list both"
                )


def _work_of(job: Job) -> object:
    return job.user, job.command, without_secrets(job).job_env, job.chdir, job.timezone


def has_generated_name(row: Row) -> bool:
    """Adoption makes such a name from the user and the command, so it means one job wherever that is on the host."""
    return row.is_adopted and is_generated_name(row.name)


def _heirs_by_name(jobs: Sequence[Wanted]) -> dict[str, dict[str, Wanted]]:
    """For each name that is replaced, the job of each user that replaces it."""
    present = {wanted.name for wanted in jobs if wanted.job}
    heirs: dict[str, dict[str, Wanted]] = defaultdict(dict)
    for wanted in jobs:
        for name in wanted.replaces:
            if name in present and name != wanted.name:
                raise Refusal(
                    f"job {shown(wanted.name)}: replaces {shown(name)}, which is listed too: take that job off the list"
                )
            first = heirs[name].setdefault(wanted.user, wanted)
            if first is not wanted:
                raise Refusal(
                    f"job {shown(wanted.name)}: replaces {shown(name)}, and so does job {shown(first.name)}: only one "
                    "can have its lock, so remove it from the other"
                )
    return heirs


def _heir_under_another_user(row: Row, heirs: Iterable[Wanted]) -> Wanted | None:
    """Two users may each have a job of one name, so it takes more than the name."""
    for heir in heirs:
        if has_generated_name(row) or (heir.job and heir.job.command == row.command):
            return heir
    return None


def _about_its_source(row: Row, wanted: Wanted) -> Iterator[str]:
    is_managed = row.managed_job is not None and not row.managed_job.adopted
    if row.marker and not is_managed:
        yield f"ansible.builtin.cron wrote {row.where}, and would add it again: remove the task for {shown(row.name)}"
    elif row.managed_job and is_managed and wanted.job and row.managed_job.job_set != wanted.job.job_set:
        yield f"job_set {row.managed_job.job_set!r} would add {shown(row.name)} again: take it off that list"
