"""The files that hold jobs' ping URLs. Each lies in its user's own folder, where root must follow no link."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from ..._crontab.table import Row
from ..._model.problems import Problem, Refusal, shown
from ..._plan.apply.values import PingUrls
from ..._store import record_files
from .. import files, users
from . import launchers, records

_LARGEST_FILE = 1 << 16
_MODE = 0o600


@dataclass(frozen=True)
class PingFile:
    path: str
    uid: int

    def read(self) -> PingUrls | None:
        """None if it is missing or empty, or is not the user's own secret."""
        try:
            with open(record_files.open_own(self.path, self.uid, os.O_RDONLY), "rb") as file:
                is_secret = os.fstat(file.fileno()).st_mode & 0o777 == _MODE
                text = file.read(_LARGEST_FILE).decode(errors="replace")
        except OSError:
            return None
        return PingUrls(text) if text and is_secret else None

    def write(self, urls: PingUrls) -> None:
        """A launch finds the old URLs or the new ones, whole."""
        temporary = self.path + files.TEMPORARY_SUFFIX
        files.remove(temporary)
        try:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _MODE), "wb") as file:
                os.fchown(file.fileno(), self.uid, -1)
                os.fchmod(file.fileno(), _MODE)
                file.write(urls.text.encode())
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, self.path)
        finally:
            files.remove(temporary)


class PingChanges:
    """What must happen to the files, so that `wanted` have theirs and none outlives the last line that uses it."""

    def __init__(self, wanted: Mapping[Row, PingUrls], replaced: Iterable[Row], staying: Iterable[Row]) -> None:
        self._outdated = {row: urls for row, urls in wanted.items() if _file_of(row).read() != urls}
        unused = _files_of(replaced) - _files_of([*wanted, *staying])
        self._unused = [file for file in unused if os.path.lexists(file.path)]

    def __bool__(self) -> bool:
        return bool(self._outdated or self._unused)

    @contextmanager
    def around(self) -> Iterator[None]:
        """Goes around the writing of the crontabs, so that no entry is ever without its file."""
        earlier: dict[PingFile, PingUrls | None] = {}
        try:
            for row, urls in self._outdated.items():
                file = _file_of(row)
                found = file.read()
                _write(row, urls)
                earlier.setdefault(file, found)
            yield
        except Refusal:
            _put_back(earlier)
            raise
        for file in self._unused:
            files.remove(file.path)


def why_no_ping(row: Row) -> Problem | None:
    """For verification: why the monitor would not hear of this job, if it asks for pings."""
    if not _pings(row) or not users.can_act_as(row.user) or _file_of(row).read():
        return None
    return Problem(
        f"{_file_of(row).path} is missing, empty or not for {row.user} alone, so its monitor may hear nothing",
        "apply the job again",
    )


def _write(row: Row, urls: PingUrls) -> None:
    file = _file_of(row)
    folder = os.path.dirname(file.path)
    subject = f"job {shown(row.name)}: its ping URL cannot be stored"
    if records.owner_of(folder) != file.uid:
        raise Refusal(f"{subject}, as {row.user} has no folder {folder}: apply the job as root")
    try:
        file.write(urls)
    except OSError as error:
        raise Refusal(f"{subject} in {file.path}: {error.strerror}") from error


def _put_back(earlier: Mapping[PingFile, PingUrls | None]) -> None:
    for file, urls in earlier.items():
        if urls:
            file.write(urls)
        else:
            files.remove(file.path)


def _pings(row: Row) -> bool:
    return row.managed_job is not None and row.managed_job.ping


def _files_of(rows: Iterable[Row]) -> set[PingFile]:
    return {_file_of(row) for row in rows if _pings(row)}


def _file_of(row: Row) -> PingFile:
    if row.managed_job is None:
        raise ValueError(f"{row.where} is not an entry, and so has no ping file")
    uid = users.uid_of(row.user)
    return PingFile(
        record_files.ping_path(launchers.layout_of(row.managed_job.program).state, uid, row.managed_job), uid
    )
