"""Makes room for the records that guards write, and reads them back."""

from __future__ import annotations

import os
from collections.abc import Iterable

from .._crontab.table import Row
from .._guard import history, record_files
from . import files, launchers, users
from .launchers import Layout


def program_of(row: Row) -> str:
    """The path of the guard that a line starts, as far as it is ours to know."""
    if row.entry:
        return row.entry.program
    word = next((call.program.value for call in row.calls if call.lock), "")
    return word if "/" in word else os.path.join(launchers.SYSTEM_BIN, word)


def local_history(row: Row) -> list[history.Run]:
    uid = users.uid_of(row.user)
    path = record_files.history_path(launchers.layout_of(program_of(row)).state, uid, _record_id(row))
    return record_files.read_history(path, uid)


def missing_places(layout: Layout, rows: Iterable[Row]) -> dict[str, str]:
    """The history folders and metrics files that do not exist yet, each with its user."""
    places = {}
    for row in rows:
        if users.can_act_as(row.user):
            places[f"{layout.state}/{users.uid_of(row.user)}/"] = row.user
            places.update((path, row.user) for path in _metrics_file(row))
    return {path: user for path, user in places.items() if _owner_of(path) != users.uid_of(user)}


def make_places(places: dict[str, str]) -> list[str]:
    """Root makes them, in folders that only root can write, so no user can take another's. Returns warnings."""
    warnings = []
    for path, user in places.items():
        if _owner_of(path) not in (None, os.geteuid()):
            warnings.append(f"runs of {user}'s jobs will not be recorded, as {path} belongs to someone else: remove it")
            continue
        try:
            files.make_folder(os.path.dirname(path.rstrip("/")))
            if path.endswith("/"):
                os.makedirs(path, 0o700, exist_ok=True)
            else:
                files.remove(path)
            fd = os.open(path, os.O_DIRECTORY if path.endswith("/") else os.O_CREAT | os.O_EXCL, 0o644)
            os.fchown(fd, users.uid_of(user), -1)
            os.fchmod(fd, 0o700 if path.endswith("/") else 0o644)
            os.close(fd)
        except OSError as error:
            warnings.append(f"runs of {user}'s jobs will not be recorded in {path}: {error.strerror}")
    return warnings


def forget_metrics(before: Iterable[Row], after: Iterable[Row]) -> None:
    """A file that nothing updates any more would set off alerts for ever."""
    kept = {path for row in after for path in _metrics_file(row)}
    for path in {path for row in before for path in _metrics_file(row)} - kept:
        if not files.untrusted_part(os.path.dirname(path)) and os.access(os.path.dirname(path), os.W_OK):
            files.remove(path)


def _owner_of(path: str) -> int | None:
    try:
        return os.lstat(path.rstrip("/")).st_uid
    except OSError:
        return None


def _metrics_file(row: Row) -> list[str]:
    folder = row.entry.metrics_dir if row.entry else ""
    return [record_files.metrics_path(folder, users.uid_of(row.user), _record_id(row))] if folder else []


def _record_id(row: Row) -> str:
    return record_files.record_id(row.locks[0].guard, row.entry.name if row.entry else "", row.locks[0].id)
