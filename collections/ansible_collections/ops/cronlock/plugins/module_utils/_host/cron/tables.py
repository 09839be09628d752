"""Finds, reads and writes the host's crontabs. A task's changes are all written or, if the host allows, none."""

from __future__ import annotations

import os
import re
import stat
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..._crontab.dialect import BUSYBOX, CRONIE, DEBIAN
from ..._crontab.table import CRON_D, SYSTEM_TABLE, Change, Place, Table, is_system_file
from ..._model.problems import BECOME, Problem, Refusal
from ..._store.layout import untrusted_part
from .. import files, users
from .daemon import find_daemon
from .program import USUAL_SPOOLS, identify_cron

_NOT_A_TABLE = re.compile(r"\.|#?tmp\.|cron\.update$")


class WrongSpool(Refusal):
    """The crontab command does not show what we read, so nothing that we read can be trusted."""


class Crontabs:
    def __init__(self) -> None:
        self.program = identify_cron()
        self.daemon = find_daemon()
        self.dialect = self.daemon.applied_to(self.program.dialect)
        self.unreadable: list[str] = []  # What the last `read_all` had to leave out, and why.

    def read_all(self, needed: Iterable[Place] = ()) -> list[Table]:
        """Every table that can be read. Those `needed` come first, and are there even if they do not exist."""
        self.unreadable = []
        tables = {place.path: self.read(place) for place in dict.fromkeys(needed)}
        real_paths = {os.path.realpath(path) for path in tables}
        witnesses = self._witnesses()
        for place in self._user_places(witnesses) + self._system_places():
            if place.path in tables or os.path.realpath(place.path) in real_paths:
                continue
            try:
                tables[place.path] = self.read(place, is_checked=place.owner in witnesses)
            except WrongSpool:
                raise
            except Refusal as error:
                self.unreadable.append(str(error))
        return list(tables.values())

    def read(self, place: Place, is_checked: bool = True) -> Table:
        """Root reads a user's table from the spool, and checks that against the crontab command if it serves them."""
        absent = Table(place.path, place.owner, "", self.dialect, exists=False)
        if place.owner and not users.is_root():
            listed = self.program.listed(absent)
            return absent if listed is None else replace(absent, text=listed, exists=True)
        table = _as_stored(absent)
        if is_checked and self.program.serves(table.owner) and (self.program.listed(table) or "") != table.text:
            raise WrongSpool(
                f"`crontab -u {place.owner} -l` does not show what {place.path} holds. If that table was being edited, "
                "run the task again. If not, this cron keeps its tables elsewhere: link that folder to "
                f"{self.dialect.spool}"
            )
        return table

    def _witnesses(self) -> set[str]:
        """One user from each folder that may be the spool. Their tables show whether we read the right one."""
        if not users.is_root():
            return set()
        witnesses = set()
        for folder in filter(os.path.isdir, {self.dialect.spool, *USUAL_SPOOLS}):
            owners = [name for name in self._names_in(folder) if self.program.serves(name)]
            if owners:
                witnesses.add(owners[0])
        return witnesses

    def _user_places(self, witnesses: set[str]) -> list[Place]:
        spool = self.dialect.spool
        if users.is_root():
            stored = {name for name in self._names_in(spool) if users.user_exists(name) or not _NOT_A_TABLE.match(name)}
            owners = sorted(stored | witnesses)
        else:
            owners = [users.current_user()]
            self.unreadable.append("other users' crontabs were not read, nor accounts checked: that takes root")
        return [Place(f"{spool}/{owner}", owner) for owner in owners]

    def _system_places(self) -> list[Place]:
        paths = [f"{CRON_D}/{name}" for name in self._names_in(CRON_D) if not name.startswith(".")]
        return [Place(path, owner="") for path in (SYSTEM_TABLE, *paths)]

    def _names_in(self, folder: str) -> list[str]:
        try:
            return sorted(entry.name for entry in os.scandir(folder) if not entry.is_dir())
        except FileNotFoundError:
            return []
        except OSError as error:
            self.unreadable.append(f"cannot read {folder}: {error.strerror}")
            return []


def _as_stored(table: Table) -> Table:
    """The table with what its file holds, if there is one."""
    untrusted = untrusted_part(table.path) if users.is_root() else None
    if untrusted:
        raise Refusal(f"cannot read {table.label}: another user controls {untrusted}")
    try:
        text = files.read_text(table.path, files.LARGEST_FILE + 1)
    except FileNotFoundError:
        return table
    except OSError as error:
        raise Refusal(f"cannot read {table.label}: {error.strerror}") from error
    if len(text) > files.LARGEST_FILE:
        raise Refusal(f"cannot read {table.label}: it is over {files.LARGEST_FILE >> 20} MB")
    if table.owner:
        text = table.dialect.split_header(text)[1]
    stray = why_stray(table)
    dropped = stray or why_unsafe(table)
    return replace(table, text=text, exists=True, dropped=dropped, is_stray=stray is not None)


def why_stray(table: Table) -> Problem | None:
    dialect = table.dialect
    if table.owner and not users.user_exists(table.owner):
        return Problem(f"there is no user {table.owner!r}")
    if not table.owner and is_system_file(table.path) and not dialect.loads(os.path.basename(table.path)):
        return Problem(f"{dialect.name} does not load {table.path}: {dialect.naming_rule}")
    return None


def why_unsafe(table: Table) -> Problem | None:
    if table.owner:
        return _why_unsafe_for_user(table, os.stat(table.path))
    if is_system_file(table.path):
        return _why_unsafe_for_system(table, os.stat(table.path))
    return None


def _why_unsafe_for_system(table: Table, status: os.stat_result) -> Problem | None:
    mode = stat.S_IMODE(status.st_mode)
    if status.st_uid != 0:
        return _not_roots(table)
    others_can_write = mode & (stat.S_IWGRP | stat.S_IWOTH)
    if others_can_write or (table.dialect.is_a(CRONIE) and not _suits_cronie(mode)):
        return Problem(f"cron ignores {table.path} because of its mode {mode:04o}", "run chmod 644 on it")
    if status.st_nlink > 1 and table.dialect.is_a(DEBIAN):
        return _linked_twice(table)
    return None


def _why_unsafe_for_user(table: Table, status: os.stat_result) -> Problem | None:
    if table.dialect.is_a(BUSYBOX):
        return None if status.st_uid == 0 else _not_roots(table)
    mode = stat.S_IMODE(status.st_mode)
    uid = users.uid_of(table.owner)
    if table.dialect.is_a(CRONIE):
        is_safe = _suits_cronie(mode) and status.st_uid in (0, uid)
    else:
        is_safe = mode == 0o600 and status.st_uid == uid
    if not is_safe:
        return Problem(f"cron ignores {table.path} unless it belongs to {table.owner} with mode 0600", "correct that")
    if status.st_nlink > 1:
        return _linked_twice(table)
    return None


def _suits_cronie(mode: int) -> bool:
    """Its owner must be able to read it and may write it. Others may only read it."""
    return mode & 0o7533 == 0o400


def _not_roots(table: Table) -> Problem:
    return Problem(f"cron ignores {table.path} because root does not own it", "run chown root on it")


def _linked_twice(table: Table) -> Problem:
    return Problem(f"cron ignores {table.path} because it has a second hard link", "remove that link")


def why_unwritable(crontabs: Crontabs, table: Table) -> Problem | None:
    if table.owner:
        if crontabs.program.is_installed:
            return crontabs.program.why_barred(table.owner)
        return Problem("cron is not installed, as there is no crontab command", "the role installs it")
    folder = os.path.dirname(os.path.realpath(table.path))
    if not os.path.isdir(folder):
        return Problem(f"{folder} does not exist", f"create it, or install cron if it is {CRON_D}")
    if not os.access(folder, os.W_OK):
        return Problem(f"{users.current_user()} may not write in {folder}", BECOME)
    return None


def require_not_barred(crontabs: Crontabs, changes: Sequence[Change]) -> None:
    """Refuse changes to a table that cron.allow or cron.deny closes. Writing it in the spool would defy them."""
    for change in changes:
        failure = crontabs.program.why_barred(change.after.owner)
        if failure:
            raise Refusal(f"cannot change {change.after.label}: {failure}")


def back_up(table: Table) -> str:
    fd, path = tempfile.mkstemp(prefix="crontab")
    with open(fd, "wb") as file:
        file.write(table.text.encode(errors="surrogateescape"))
    return path


def write_all(crontabs: Crontabs, changes: Sequence[Change]) -> None:
    require_not_barred(crontabs, changes)
    begun: list[Change] = []
    try:
        for change in changes:
            if crontabs.read(change.before.place).text != change.before.text:
                raise Refusal(f"{change.before.label} was edited while this task ran: run the task again")
            begun.append(change)
            _write(crontabs, change.after)
            # On a host that had no user's table, this is the first chance to see that we read the wrong spool.
            crontabs.read(change.after.place)
    except Refusal as error:
        outcome = _undo(crontabs, begun) or "No crontab was changed"
        raise Refusal(f"{error}. {outcome}") from error


def _undo(crontabs: Crontabs, begun: Sequence[Change]) -> Problem | None:
    for change in reversed(begun):
        try:
            if _text_now(crontabs, change.before) != change.before.text:
                _write(crontabs, change.before)
        except Refusal:
            return Problem(f"{change.before.label} could not be put back", "run the task again to finish")
    return None


def _text_now(crontabs: Crontabs, table: Table) -> str:
    if crontabs.program.serves(table.owner):
        return crontabs.program.listed(table) or ""
    return crontabs.read(table.place).text


def _write(crontabs: Crontabs, table: Table) -> None:
    path = os.path.realpath(table.path)
    watched_by_cron = (path, os.path.dirname(path))
    try:
        old_mtimes = {each: os.stat(each).st_mtime for each in watched_by_cron if _can_touch(each)}
        if crontabs.program.serves(table.owner):
            crontabs.program.store(table)
        elif table.owner:
            header = table.dialect.split_header(files.read_text(path))[0]
            files.replace_file(path, header + table.text)
        elif table.exists or os.path.islink(table.path):
            files.replace_file(path, table.text)
        else:
            files.remove(path)
        for each, old_mtime in old_mtimes.items():
            if os.path.exists(each):
                files.touch_anew(each, old_mtime)
    except OSError as error:
        raise Refusal(f"cannot write {table.label}: {error.strerror}") from error


def _can_touch(path: str) -> bool:
    return os.path.exists(path) and os.geteuid() in (0, os.stat(path).st_uid)
