"""Makes room for the records that guards write, and reads them back."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._core import history
from .._core.job import Job
from .._core.journal import Journal
from .._crontab.table import DISABLED, Row
from .._guard import zones
from .._guard.reports import metrics, record_files
from .._guard.reports.journal_file import JournalFile
from .._refusal import Failure
from . import files, launchers, users
from .launchers import Layout

_SUCCESS_DUE = re.compile(rb"(# HELP |# TYPE )?cronlock_success_due_timestamp_seconds\b")


class HistoryFolder(NamedTuple):
    path: str
    user: str

    def is_ready(self) -> bool:
        return owner_of(self.path) == users.uid_of(self.user)

    def make(self) -> None:
        os.makedirs(self.path, 0o700, exist_ok=True)
        _hand_over(os.open(self.path, os.O_DIRECTORY | os.O_NOFOLLOW), self.user, 0o700)


class MetricsFile(NamedTuple):
    path: str
    row: Row

    @property
    def user(self) -> str:
        return self.row.user

    def is_ready(self) -> bool:
        """An alert cannot fire for a job that has no series, so an empty file will not do."""
        if not self._is_the_users():
            return False
        return os.lstat(self.path).st_size > 0 or _is_disabled(self.row)

    def make(self) -> None:
        if not self._is_the_users():
            files.remove(self.path)
            create_for(self.user, self.path, 0o644)
        if not _is_disabled(self.row):
            record_files.fill_empty_metrics(self.path, users.uid_of(self.user), self._series())

    def rewrite(self) -> None:
        fd = record_files.open_own(self.path, users.uid_of(self.user), os.O_RDWR)
        try:
            record_files.lock_briefly(fd)  # Before the history is read, so that a launch's later word stands.
            if _is_disabled(self.row):
                os.ftruncate(fd, 0)
                return
            old = os.pread(fd, record_files.LARGEST_HISTORY, 0)
            new = _with_success_due(old, self._series().encode(errors="replace"))
            os.pwrite(fd, new.ljust(len(old), b"\n"), 0)  # Padded, so that a scrape never finds it cut.
        finally:
            os.close(fd)

    def _is_the_users(self) -> bool:
        return owner_of(self.path) == users.uid_of(self.user)

    def _series(self) -> str:
        runs = local_history(self.row)
        skips = history.skips_in_a_row(runs)
        uid = users.uid_of(self.user)
        series = metrics.render(_job_of(self.row), uid, runs, skips, time.time(), journal_of(self.row))
        zones.cron_zone()  # The process was left in the job's zone.
        return series


def program_of(row: Row) -> str:
    """The path of the guard that a line starts, as far as it is ours to know."""
    if row.entry:
        return row.entry.program
    word = next((call.program.value for call in row.calls if call.lock), "")
    return word if "/" in word else os.path.join(launchers.SYSTEM_BIN, word)


def local_history(row: Row, parse: history.Parser = history.parse) -> list[history.Run]:
    uid = users.uid_of(row.user)
    path = record_files.history_path(launchers.layout_of(program_of(row)).state, uid, _job_of(row))
    return parse(record_files.history_text(path, uid))


def journal_file_of(row: Row) -> JournalFile:
    return JournalFile(launchers.layout_of(program_of(row)).state, users.uid_of(row.user), _job_of(row))


def journal_of(row: Row) -> Journal | None:
    """None if the line is not an entry, or its journal is missing, damaged or not ours to read."""
    return journal_file_of(row).read() if row.entry else None


def missing_places(layout: Layout, rows: Sequence[Row]) -> list[HistoryFolder | MetricsFile]:
    wanted = [file for file in _metrics_files(rows) if users.can_act_as(file.user)]
    return [*missing_history_folders(layout, rows), *(file for file in wanted if not file.is_ready())]


def missing_history_folders(layout: Layout, rows: Iterable[Row]) -> list[HistoryFolder]:
    owners = sorted({row.user for row in rows if users.can_act_as(row.user)})
    wanted = [HistoryFolder(f"{layout.state}/{users.uid_of(user)}", user) for user in owners]
    return [folder for folder in wanted if not folder.is_ready()]


def make_places(places: Iterable[HistoryFolder | MetricsFile]) -> list[str]:
    """Root makes them, in folders that only root can write, so no user can take another's. Returns warnings."""
    warnings = []
    for place in places:
        failure = f"runs of {place.user}'s jobs will not be recorded"
        if owner_of(place.path) not in (None, os.geteuid(), users.uid_of(place.user)):
            warnings.append(f"{failure}, as {place.path} belongs to someone else: remove it")
            continue
        try:
            files.make_folder(os.path.dirname(place.path))
            place.make()
        except OSError as error:
            warnings.append(f"{failure} in {place.path}: {error.strerror}{_advice(place, error)}")
    return warnings


def why_no_metrics(row: Row) -> Failure | None:
    """For verification: why an alert could not fire for this job, if it asks for metrics."""
    file = _metrics_file(row)
    if file is None or _is_disabled(row) or not users.can_act_as(row.user) or file.is_ready():
        return None
    return Failure(f"{file.path} is missing, empty or someone else's, so no alert can fire: apply the job again")


def rewrite_metrics(rows: Iterable[Row]) -> list[str]:
    """When a success is due follows from the entry, and the next launch may be weeks away. Returns warnings."""
    warnings = []
    for file in _metrics_files(rows):
        if not users.can_act_as(file.user) or owner_of(file.path) != users.uid_of(file.user):
            continue  # `make_places` has warned of it.
        try:
            file.rewrite()
        except OSError as error:
            warnings.append(f"{file.path} is out of date until its job is next launched: {error.strerror}")
    return warnings


def forget_metrics(before: Iterable[Row], after: Iterable[Row]) -> None:
    """A file that nothing updates any more would set off alerts for ever."""
    unused = {file.path for file in _metrics_files(before)} - {file.path for file in _metrics_files(after)}
    for path in unused:
        folder = os.path.dirname(path)
        if not files.untrusted_part(folder) and os.access(folder, os.W_OK):
            files.remove(path)


def _advice(place: HistoryFolder | MetricsFile, error: OSError) -> str:
    if users.is_root() or not isinstance(error, PermissionError):
        return ""
    if isinstance(place, HistoryFolder):
        return ": run the role or ops.cronlock.cronlock_guards as root once more, which will make that folder"
    return f": let {place.user} write in metrics_dir, or apply the job as root"


def create_for(user: str, path: str, mode: int) -> None:
    """A new, empty file. It fails if anything is there, so a user's link cannot make root hand over another file."""
    _hand_over(os.open(path, os.O_CREAT | os.O_EXCL, mode), user, mode)


def _hand_over(fd: int, user: str, mode: int) -> None:
    try:
        os.fchown(fd, users.uid_of(user), -1)
        os.fchmod(fd, mode)
    finally:
        os.close(fd)


def _with_success_due(old: bytes, new: bytes) -> bytes:
    """The other series stay as the last launch wrote them, which knew more than the history does."""
    if not old.strip():
        return new
    kept = [line for line in old.splitlines() if line and not _SUCCESS_DUE.match(line)]
    due = [line for line in new.splitlines() if _SUCCESS_DUE.match(line)]
    return b"".join(line + b"\n" for line in kept + due)


def _is_disabled(row: Row) -> bool:
    """Nobody expects it to run. A paused job is different: an alert shows that it was forgotten."""
    return row.prefix == DISABLED


def owner_of(path: str) -> int | None:
    try:
        return os.lstat(path).st_uid
    except OSError:
        return None


def _metrics_file(row: Row) -> MetricsFile | None:
    if row.entry is None or not row.entry.metrics_dir:
        return None
    return MetricsFile(record_files.metrics_path(users.uid_of(row.user), _job_of(row)), row)


def _metrics_files(rows: Iterable[Row]) -> list[MetricsFile]:
    return [file for file in map(_metrics_file, rows) if file]


def _job_of(row: Row) -> Job:
    if row.job is None:
        raise ValueError(f"{row.where} has no lock, and so no records")
    return row.job
