"""Tells each job's journal from when the job has had its schedule. No earlier tick starts late, or counts as missed."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..._crontab.table import Row
from ..._model.job import Job
from ..._model.journal import Journal
from ..._model.problems import shown
from ..._store.record_files import JournalFile
from .. import files, users
from . import records


@dataclass(frozen=True)
class JournalChange:
    file: JournalFile
    job: Job
    is_scheduled: bool  # If not, the job is disabled or gone. Its claims and its open run stay.

    def write(self, durably: bool) -> None:
        is_new = records.owner_of(self.file.path) != users.uid_of(self.job.user)
        if is_new:
            files.remove(self.file.path)
            records.create_for(self.job.user, self.file.path, 0o600)
        self.file.update(self._changed, durably)
        if is_new and durably:
            _sync_folder(os.path.dirname(self.file.path))

    def _changed(self, found: Journal | None) -> Journal:
        now = time.time()
        journal = found or Journal(since=now)
        if self.is_scheduled:
            return journal.begun_anew(self.job, now)
        return journal.replace(since=now, schedule="", zone="", is_gated=False)


def needed_changes(before: Sequence[Row], after: Sequence[Row]) -> list[JournalChange]:
    """For when the lines `before` give way to the lines `after`."""
    scheduled_before = _scheduled_jobs(before)
    scheduled_after = _scheduled_jobs(after)
    changes = {}
    for row in [*before, *after]:
        if row.managed_job is None or not users.can_act_as(row.user):
            continue
        file = records.journal_file_of(row)
        # A user's folder that could not be made has its own warning.
        if file.path in changes or records.owner_of(os.path.dirname(file.path)) != users.uid_of(row.user):
            continue
        journal = file.read()
        jobs = scheduled_after.get(file.path)
        if jobs and not _goes_on(journal, jobs, scheduled_before.get(file.path, [])):
            changes[file.path] = JournalChange(file, jobs[0], is_scheduled=True)
        elif not jobs and journal and journal.schedule:
            changes[file.path] = JournalChange(file, row.managed_job, is_scheduled=False)
    return list(changes.values())


@contextmanager
def changed_around(changes: Sequence[JournalChange], warnings: list[str]) -> Iterator[None]:
    """Goes around the writing of the crontabs, and adds to `warnings`."""
    # Before, so that a new line never catches up by a journal that is stale or missing.
    for change in changes:
        if change.is_scheduled and change.job.catch_up:
            with suppress(OSError):  # The second write reports it.
                change.write(durably=False)
    yield
    # And after, so that a tick which the old line ran meanwhile is not caught up.
    write_all(changes, warnings)


def write_all(changes: Sequence[JournalChange], warnings: list[str]) -> None:
    """Adds to `warnings`."""
    for change in changes:
        try:
            change.write(durably=bool(change.job.catch_up))
        except OSError as error:
            warnings.append(
                f"job {shown(change.job.name)}: its journal {change.file.path} cannot be written ({error.strerror}), "
                "so its missed ticks may go unseen: correct that, and apply the job again"
            )


def _scheduled_jobs(rows: Sequence[Row]) -> dict[str, list[Job]]:
    """By the path of their journal, which the adopted lines of one command share. A pause does not stop the ticks."""
    jobs = defaultdict(list)
    for row in rows:
        if row.managed_job and row.effective_job and (row.is_enabled or row.is_paused):
            jobs[records.journal_file_of(row).path].append(row.effective_job)
    return jobs


def _goes_on(journal: Journal | None, jobs: Sequence[Job], earlier_jobs: Sequence[Job]) -> bool:
    if journal is None or not any(map(journal.is_about, jobs)) or not any(map(journal.is_about, earlier_jobs)):
        return False
    # Without catch_up, a job runs even if its claim cannot be stored, so its journal is no proof.
    starts_catching_up = jobs[0].catch_up and not earlier_jobs[0].catch_up
    return not starts_catching_up and len(jobs) <= len(earlier_jobs)


def _sync_folder(path: str) -> None:
    fd = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
