"""Makes room for the records that guards write, and reads them back."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..._crontab.table import Row
from ..._model import history
from ..._model.job import CRONLOCK, Job
from ..._model.journal import Journal
from ..._model.pauses import Pause, open_pauses
from ..._model.problems import Problem, Refusal, shown
from ..._model.text import printable
from ..._model.timeline import Span
from ..._store import metrics, record_files, zones
from ..._store.layout import SYSTEM_BIN, Layout
from ..._store.record_files import JobFiles, Kept, OutputFiles
from .. import files, users
from . import launchers

_SUCCESS_DUE = re.compile(rb"(# HELP |# TYPE )?cronlock_success_due_timestamp_seconds\b")


class _Taken(OSError):
    """Someone else has the name of a user's folder or file."""


class HistoryFolder(NamedTuple):
    path: str
    user: str

    def is_ready(self) -> bool:
        return owner_of(self.path) == users.uid_of(self.user)

    def make(self) -> None:
        if owner_of(self.path) not in (None, os.geteuid(), users.uid_of(self.user)):
            raise _Taken
        files.make_folder(os.path.dirname(self.path))
        os.makedirs(self.path, 0o700, exist_ok=True)
        _hand_over(os.open(self.path, os.O_DIRECTORY | os.O_NOFOLLOW), self.user, 0o700)


class MetricsFile(NamedTuple):
    """Its folder may be the node exporter's, so the file is reached only through `_folder`, never by its path."""

    path: str
    row: Row

    @property
    def user(self) -> str:
        return self.row.user

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def is_ready(self) -> bool:
        """An alert cannot fire for a job that has no series, so only a disabled job's file may be empty."""
        status = self.status()
        return status is not None and (status.st_size > 0 or self.row.is_disabled)

    def status(self) -> os.stat_result | None:
        """None unless the file is there, and one that the job's guard would write in."""
        with suppress(OSError), self._folder() as folder:
            status = os.lstat(self.name, dir_fd=folder)
            if record_files.is_own(status, users.uid_of(self.user)):
                return status
        return None

    def make(self) -> None:
        with self._folder(create=True) as folder:
            if not self._keep_or_clear(folder):
                create_for(self.user, self.name, 0o644, folder)
            fd = record_files.open_own(self.name, users.uid_of(self.user), os.O_WRONLY, folder=folder)
        try:
            record_files.lock_briefly(fd)
            # What a launch has written, even a moment ago, stays.
            if os.fstat(fd).st_size == 0 and not self.row.is_disabled:
                os.pwrite(fd, self._series().encode(errors="replace"), 0)
        finally:
            os.close(fd)

    def remove(self) -> None:
        with suppress(FileNotFoundError, NotADirectoryError), self._folder() as folder:
            files.remove(self.name, folder)

    def rewrite(self) -> None:
        with self._folder() as folder:
            fd = record_files.open_own(self.name, users.uid_of(self.user), os.O_RDWR, folder=folder)
        try:
            record_files.lock_briefly(fd)  # Before the history is read, so that a launch's later word stands.
            if self.row.is_disabled:
                os.ftruncate(fd, 0)
                return
            old = os.pread(fd, record_files.LARGEST_HISTORY, 0)
            new = _with_success_due(old, self._series().encode(errors="replace"))
            os.pwrite(fd, new.ljust(len(old), b"\n"), 0)  # Padded, so that a scrape never finds it cut.
        finally:
            os.close(fd)

    @contextmanager
    def _folder(self, create: bool = False) -> Iterator[int]:
        with files.usual_umask():
            folder = record_files.open_folder(os.path.dirname(self.path), create)
        try:
            yield folder
        finally:
            os.close(folder)

    def _keep_or_clear(self, folder: int) -> bool:
        """Return True if the user's file is there, and otherwise free its name."""
        uid = users.uid_of(self.user)
        try:
            status = os.lstat(self.name, dir_fd=folder)
        except FileNotFoundError:
            return False
        if record_files.is_own(status, uid):
            return True
        # A `chown -R` of the folder gives the file to the folder's owner.
        if status.st_uid not in (uid, os.geteuid(), os.fstat(folder).st_uid):
            raise _Taken
        files.remove(self.name, folder)
        return False

    def _series(self) -> str:
        runs = local_history(self.row, depth=3)
        skips = history.skips_in_a_row(runs)
        uid = users.uid_of(self.user)
        return metrics.render(_job_of(self.row), uid, runs, skips, time.time(), journal_of(self.row))


def program_of(row: Row) -> str:
    """The path of the guard that a line starts, as far as it is ours to know."""
    if row.managed_job:
        return row.managed_job.program
    word = next((call.program.value for call in row.calls if call.lock), "")
    return word if "/" in word else os.path.join(SYSTEM_BIN, word)


def files_of(row: Row) -> JobFiles:
    return JobFiles(launchers.layout_of(program_of(row)).state, users.uid_of(row.user), _job_of(row))


def local_history(row: Row, depth: int) -> tuple[history.Run, ...]:
    return files_of(row).log(journal_of(row), depth).runs


def journal_of(row: Row) -> Journal | None:
    """None if the line is not an entry, or its journal is missing, damaged or not ours to read."""
    return files_of(row).journal.read() if row.managed_job else None


def fleet_pauses_of(row: Row) -> tuple[Pause, ...]:
    """Return the open ones, as this host remembers them."""
    return open_pauses(files_of(row).pauses.read()) if _job_of(row).guard == CRONLOCK else ()


def spans_of(row: Row, journal: Journal | None, now: float) -> tuple[Span, ...]:
    """Return the schedules that the line has had. One that no task has noted dates from its table's last edit."""
    try:
        edited = min(os.stat(row.table.path).st_mtime, now)
    except OSError:  # Only root may look into the spool.
        edited = now
    job = _job_of(row) if row.managed_job else _job_of(row).replace(zone=row.zone)
    present = zones.span_of(job, edited, row.is_disabled)
    if journal is None or not journal.spans:
        return (present.replace(catch_up=0),)  # Its claims may be lost.
    last = journal.spans[-1]
    if not job.is_managed and last.schedule != present.schedule:  # The adopted lines of one command share a journal.
        return (present,)
    if not last.since < edited or last.is_like(present.replace(rule=last.rule)):
        present = present.replace(since=round(now, 3))  # As it is stored, or it would sort before its own copy.
    return zones.spans_up_to(journal.spans, present)


def missing_places(layout: Layout, rows: Sequence[Row]) -> list[HistoryFolder | MetricsFile]:
    wanted = [file for file in _metrics_files(rows) if users.can_act_as(file.user)]
    return [*missing_history_folders(layout, rows), *(file for file in wanted if not file.is_ready())]


def missing_history_folders(layout: Layout, rows: Iterable[Row]) -> list[HistoryFolder]:
    owners = sorted({row.user for row in rows if users.can_act_as(row.user)})
    wanted = [HistoryFolder(f"{layout.state}/{users.uid_of(user)}", user) for user in owners]
    return [folder for folder in wanted if not folder.is_ready()]


def make_places(places: Iterable[HistoryFolder | MetricsFile]) -> list[str]:
    """Root makes them, so that users need no right to write beside each other's records. Returns warnings."""
    warnings = []
    for place in places:
        failure = f"runs of {place.user}'s jobs will not be recorded"
        try:
            place.make()
        except _Taken:
            warnings.append(f"{failure}, as {place.path} belongs to someone else: remove it")
        except OSError as error:
            warnings.append(f"{failure} in {place.path}: {error.strerror}{_advice(place, error)}")
    return warnings


def require_safe_metrics_folders(rows: Iterable[Row]) -> None:
    """Refuse a metrics_dir behind a link that neither this task nor a guard would follow."""
    for folder, row in {os.path.dirname(file.path): file.row for file in _metrics_files(rows)}.items():
        try:
            os.close(record_files.open_folder(folder))
        except record_files.UntrustedLink as error:
            raise Refusal(
                f"job {shown(row.name)}: metrics_dir {folder} lies behind the link {error.filename}, which another "
                "user controls: put a folder in its place, or name the folder that it leads to"
            ) from error
        except OSError:
            continue  # `make_places` will make it, or warn.


def metrics_out_of_reach(rows: Iterable[Row]) -> list[str]:
    """Warnings for the files that root could make, and that their jobs' guards cannot get to."""
    failures = (_why_out_of_reach(file) for file in _metrics_files(rows) if file.status())
    return [failure.message for failure in failures if failure]


def why_no_metrics(row: Row) -> Problem | None:
    """For verification: why an alert could not fire for this job, if it asks for metrics."""
    file = _metrics_file(row)
    if file is None or row.is_disabled or not users.can_act_as(row.user):
        return None
    if file.is_ready():
        return _why_out_of_reach(file)
    return Problem(f"{file.path} is missing, empty or someone else's, so no alert can fire", "apply the job again")


def rewrite_metrics(rows: Iterable[Row]) -> list[str]:
    """When a success is due follows from the entry, and the next launch may be weeks away. Returns warnings."""
    warnings = []
    for file in _metrics_files(rows):
        if not users.can_act_as(file.user) or file.status() is None:
            continue  # `make_places` has warned of it.
        try:
            file.rewrite()
        except OSError as error:
            warnings.append(f"{file.path} is out of date until its job is next launched: {error.strerror}")
    return warnings


def forget_metrics(before: Iterable[Row], after: Iterable[Row]) -> list[str]:
    """Remove the files that nothing updates any more, as they would set off alerts for ever. Returns warnings."""
    in_use = {os.path.realpath(file.path) for file in _metrics_files(after)}  # A folder can have several names.
    warnings = []
    for file in _metrics_files(before):
        if os.path.realpath(file.path) in in_use:
            continue
        try:
            file.remove()
        except OSError as error:
            warnings.append(f"cannot remove {file.path} ({error.strerror}): remove it, or it may set off alerts")
    return warnings


def _why_out_of_reach(file: MetricsFile) -> Problem | None:
    folder = os.path.dirname(file.path)
    if users.uid_of(file.user) == os.geteuid() or not users.can_act_as(file.user) or users.can_enter(file.user, folder):
        return None
    return Problem(
        f"{file.user} cannot enter metrics_dir {folder}, so their jobs will look overdue",
        "run chmod o+x on it, and on the folders above it",
    )


def _advice(place: HistoryFolder | MetricsFile, error: OSError) -> str:
    if users.is_root() or not isinstance(error, PermissionError):
        return ""
    if isinstance(place, HistoryFolder):
        return ": run the role or ops.cronlock.cronlock_guards as root once more, which will make that folder"
    return f": let {place.user} write in metrics_dir, or apply the job as root"


def create_for(user: str, path: str, mode: int, folder: int | None = None) -> None:
    """A new, empty file. It fails if anything is there, so a user's link cannot make root hand over another file."""
    _hand_over(os.open(path, os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), user, mode)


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


def owner_of(path: str) -> int | None:
    try:
        return os.lstat(path).st_uid
    except OSError:
        return None


def _metrics_file(row: Row) -> MetricsFile | None:
    if row.managed_job is None or not row.managed_job.metrics_dir:
        return None
    return MetricsFile(record_files.metrics_path(users.uid_of(row.user), _job_of(row)), row)


def _metrics_files(rows: Iterable[Row]) -> list[MetricsFile]:
    return [file for file in map(_metrics_file, rows) if file]


def _job_of(row: Row) -> Job:
    if row.effective_job is None:
        raise ValueError(f"{row.where} has no lock, and so no records")
    return row.effective_job


def last_output(row: Row) -> history.Run | None:
    files = outputs_of(row)
    recent = files.recent() if files else []
    return _shown(recent[0]) if recent else None


def last_failure(row: Row) -> history.Run | None:
    files = outputs_of(row)
    kept = files.last_failure() if files else None
    return _shown(kept) if kept else None


def outputs_of(row: Row) -> OutputFiles | None:
    if row.effective_job is None:
        return None
    return OutputFiles(launchers.layout_of(program_of(row)).state, users.uid_of(row.user), row.effective_job)


def _shown(kept: Kept) -> history.Run:
    run = kept.run
    run = run.replace(host=printable(run.host), note=printable(run.note), job=printable(run.job))
    return run.replace(output=kept.tail.text(), is_output_cut=kept.tail.cut > 0)
