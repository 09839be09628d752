"""The option `replaces`: which job takes the place of which named line."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._core.job import CRONLOCK, Job
from .._crontab.adopted import is_generated_name
from .._crontab.faults import meaning_of
from .._crontab.table import Row
from .._refusal import Refusal, shown
from .request import Wanted
from .schedules import resolve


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
        if row.entry and row.entry.guard == CRONLOCK and not row.is_disabled:
            doing[_work_of(row.entry)].append(row.entry)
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
    return job.user, job.command, job.job_env, job.chdir, job.timezone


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
    is_managed = row.entry is not None and not row.entry.adopted
    if row.marker and not is_managed:
        yield f"ansible.builtin.cron wrote {row.where}, and would add it again: remove the task for {shown(row.name)}"
    elif row.entry and is_managed and wanted.job and row.entry.job_set != wanted.job.job_set:
        yield f"job_set {row.entry.job_set!r} would add {shown(row.name)} again: take it off that list"
