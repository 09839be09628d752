"""Writes the host's crontabs: all of a task's changes or, as far as the host allows, none."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence

from .._crontab.table import CRON_D, Change, Table
from .._refusal import BECOME, Problem, Refusal
from . import files, users
from .crontabs import Crontabs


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
