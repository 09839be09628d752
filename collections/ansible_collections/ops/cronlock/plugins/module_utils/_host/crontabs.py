"""Finds and reads the host's crontabs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace

from .._crontab.table import CRON_D, SYSTEM_TABLE, Place, Table
from .._refusal import Refusal
from .._store.layout import untrusted_part
from . import cron_daemon, cron_program, file_rules, files, users

_NOT_A_TABLE = re.compile(r"\.|#?tmp\.|cron\.update$")


class WrongSpool(Refusal):
    """The crontab command does not show what we read, so nothing that we read can be trusted."""


class Crontabs:
    def __init__(self) -> None:
        self.program = cron_program.identify()
        self.daemon = cron_daemon.find()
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
        for folder in filter(os.path.isdir, {self.dialect.spool, *cron_program.USUAL_SPOOLS}):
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
    stray = file_rules.why_stray(table)
    dropped = stray or file_rules.why_unsafe(table)
    return replace(table, text=text, exists=True, dropped=dropped, is_stray=stray is not None)
