"""The files with jobs' ping URLs and secret variables. Each is in its user's own folder, where root follows no link."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ..._crontab.table import Row
from ..._crontab.variables import secrets_of
from ..._model.problems import Problem, Refusal, shown
from ..._plan.apply.request import Wanted
from ..._plan.apply.values import SecretText
from ..._store import record_files
from .. import files, users
from . import launchers, records

_MODE = 0o600


@dataclass(frozen=True)
class SecretFile:
    path: str
    uid: int
    row: Row = field(compare=False)
    content: str = field(compare=False)  # As a message names it.

    def read(self) -> SecretText | None:
        """None if it is missing or empty, or is not the user's own secret."""
        try:
            with open(record_files.open_own(self.path, self.uid, os.O_RDONLY), "rb") as file:
                is_secret = os.fstat(file.fileno()).st_mode & 0o777 == _MODE
                text = os.fsdecode(file.read(record_files.LARGEST_SECRET))
        except OSError:
            return None
        return SecretText(text) if text and is_secret else None

    def write(self, secret: SecretText) -> None:
        """A launch finds the old text or the new, whole."""
        temporary = self.path + files.TEMPORARY_SUFFIX
        files.remove(temporary)
        try:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _MODE), "wb") as file:
                os.fchown(file.fileno(), self.uid, -1)
                os.fchmod(file.fileno(), _MODE)
                file.write(os.fsencode(secret.text))
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, self.path)
        finally:
            files.remove(temporary)


class SecretChanges:
    """What must happen to the files, so that `rows` have theirs and none outlives the last line that uses it."""

    def __init__(
        self, wanted: Iterable[Wanted], rows: Iterable[Row], replaced: Iterable[Row], staying: Iterable[Row]
    ) -> None:
        by_name = {each.name: each for each in wanted}
        texts = {file: text for row in rows for file, text in _texts_for(row, by_name[row.name])}
        self._outdated = {file: text for file, text in texts.items() if file.read() != text}
        unused = _files_of(replaced) - _files_of(staying) - texts.keys()
        self._unused = [file for file in unused if os.path.lexists(file.path)]

    def __bool__(self) -> bool:
        return bool(self._outdated or self._unused)

    @contextmanager
    def around(self) -> Iterator[None]:
        """Goes around the writing of the crontabs, so that no entry is ever without its files."""
        earlier: dict[SecretFile, SecretText | None] = {}
        try:
            for file, text in self._outdated.items():
                found = file.read()
                _write(file, text)
                earlier[file] = found
            yield
        except Refusal:
            _put_back(earlier)
            raise
        for file in self._unused:
            files.remove(file.path)


def why_no_ping(row: Row) -> Problem | None:
    """For verification: why the monitor would not hear of this job, if it asks for pings."""
    file = _ping_file(row)
    if file is None or not users.can_act_as(row.user) or file.read():
        return None
    cause = f"{file.path} is missing, empty or not for {row.user} alone, so its monitor may hear nothing"
    return Problem(cause, "apply the job again")


def why_no_secret_env(row: Row) -> Problem | None:
    """For verification: why the job's guard would not start it."""
    lacking = [name for name, value in secret_env_of(row).items() if not value]
    if lacking and users.can_act_as(row.user):
        return Problem(f"the file with {lacking[0]} of its job_env is missing or damaged", "apply the job again")
    return None


def secret_env_of(row: Row) -> dict[str, str]:
    """A value that cannot be read is empty."""
    file = _env_file(row)
    stored: dict[bytes, bytes] = {}
    if file is None or row.managed_job is None:
        return {}
    with suppress(OSError):
        stored = record_files.read_secret_env(file.path, file.uid)
    return {name: os.fsdecode(stored.get(os.fsencode(name), b"")) for name in row.managed_job.secret_env}


def _texts_for(row: Row, wanted: Wanted) -> Iterator[tuple[SecretFile, SecretText]]:
    ping_file = _ping_file(row)
    if ping_file and wanted.ping_urls:
        yield ping_file, wanted.ping_urls
    env_file = _env_file(row)
    if env_file and wanted.job:
        yield env_file, SecretText("".join(f"{name}={value}\n" for name, value in secrets_of(wanted.job).items()))


def _write(file: SecretFile, text: SecretText) -> None:
    folder = os.path.dirname(file.path)
    subject = f"job {shown(file.row.name)}: {file.content} cannot be stored"
    if records.owner_of(folder) != file.uid:
        raise Refusal(f"{subject}, as {file.row.user} has no folder {folder}: apply the job as root")
    try:
        file.write(text)
    except OSError as error:
        raise Refusal(f"{subject} in {file.path}: {error.strerror}") from error


def _put_back(earlier: Mapping[SecretFile, SecretText | None]) -> None:
    for file, text in earlier.items():
        if text:
            file.write(text)
        else:
            files.remove(file.path)


def _files_of(rows: Iterable[Row]) -> set[SecretFile]:
    return {file for row in rows for file in (_ping_file(row), _env_file(row)) if file}


def _ping_file(row: Row) -> SecretFile | None:
    job = row.managed_job
    if job is None or not job.ping:
        return None
    uid = users.uid_of(row.user)
    return SecretFile(
        record_files.ping_path(launchers.layout_of(job.program).state, uid, job), uid, row, "its ping URL"
    )


def _env_file(row: Row) -> SecretFile | None:
    job = row.managed_job
    if job is None or not job.secret_env:
        return None
    uid = users.uid_of(row.user)
    path = record_files.env_path(launchers.layout_of(job.program).state, uid, job)
    return SecretFile(path, uid, row, "the secrets of its job_env")
