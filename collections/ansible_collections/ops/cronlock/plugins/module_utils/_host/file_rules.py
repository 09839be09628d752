"""Why cron would not load a table, whatever it holds: for its name, owner, mode or links."""

from __future__ import annotations

import os
import stat

from .._crontab.dialect import BUSYBOX, CRONIE, DEBIAN
from .._crontab.table import CRON_D, SYSTEM_TABLE, Table
from .._refusal import Problem
from . import users


def is_system_file(path: str) -> bool:
    return path == SYSTEM_TABLE or os.path.dirname(path) == CRON_D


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
