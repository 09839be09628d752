"""Reads jobs' scripts with the rights of their users, so that no line can have root read a file for it."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from .._plan.scripts import CHECK_BY_HAND, Script, Unread
from .._refusal import shown
from . import files, mounts, users
from .memory import once_per_task

LARGEST_SCRIPT = 512 << 10
_ENOUGH_TO_TELL_A_BINARY = 4096
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)


class Scripts:
    """The host's own files, for planning to ask about."""

    def home_of(self, user: str) -> str:
        account = users.account(user)
        return account.pw_dir if account else "/"

    def read(self, user: str, path: str) -> Script | Unread | None:
        return _read(user, path)


@once_per_task
def _read(user: str, path: str) -> Script | Unread | None:
    if not users.user_exists(user) or "\0" in path:
        return None  # Then nothing runs.
    if not mounts.disk_answers(path):
        return Unread(f"{shown(path)} was not read, because a disk does not answer", "is a network mount down?")
    try:
        with _rights_of(user):
            return _script_at(path)
    except OSError as error:
        if error.errno in _NO_SUCH_FILE:
            return None
        reader = user if users.is_root() else users.current_user()
        cause = f"{reader} cannot read {shown(path)} ({error.strerror})"
        return Unread(cause, f"let that user read it, or {CHECK_BY_HAND}")


def _script_at(path: str) -> Script | Unread | None:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return None
    if "\0" in files.read_text(path, _ENOUGH_TO_TELL_A_BINARY):
        return Script(path, "")
    if status.st_size > LARGEST_SCRIPT:
        return Unread(f"{shown(path)} is larger than {LARGEST_SCRIPT >> 10} KiB", CHECK_BY_HAND)
    return Script(path, files.read_text(path, LARGEST_SCRIPT))


@contextmanager
def _rights_of(user: str) -> Iterator[None]:
    """Only the effective ids change, so the user can neither signal nor trace this process meanwhile."""
    account = users.account(user)
    if account is None or account.pw_uid == 0 or not users.is_root():
        yield
        return
    own_group = os.getegid()
    own_groups = os.getgroups()
    os.setgroups(_groups_of(user, account.pw_gid))
    try:
        os.setegid(account.pw_gid)
        os.seteuid(account.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)


@once_per_task
def _groups_of(user: str, primary: int) -> list[int]:
    return os.getgrouplist(user, primary)
