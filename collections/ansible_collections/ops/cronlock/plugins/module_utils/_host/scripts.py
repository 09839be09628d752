"""Reads jobs' scripts with the rights of their users, so that no line can have root read a file for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from .._refusal import shown
from . import files, mounts, users

LARGEST_SCRIPT = 512 << 10
_FIRST_LINE_OF_SHELL = re.compile(r"#!.*\b(a|ba|da|k|z)?sh\b")
_LONGEST_FIRST_LINE = 200


class Scripts:
    """The host's own files, for planning to ask about."""

    def home_of(self, user: str) -> str:
        account = users.account(user)
        return account.pw_dir if account else "/"

    def read(self, user: str, path: str) -> str:
        return _read(user, path)


@lru_cache(maxsize=None)
def _read(user: str, path: str) -> str:
    if not users.user_exists(user) or "\0" in path:
        return ""  # Then nothing runs.
    if not mounts.disk_answers(path):
        raise TimeoutError(f"{shown(path)} was not read, because a disk does not answer")
    with _rights_of(user):
        start = files.text_or_none(path, _LONGEST_FIRST_LINE) or ""
        if _FIRST_LINE_OF_SHELL.match(start) or path.endswith(".sh"):
            return files.text_or_none(path, LARGEST_SCRIPT) or ""
    return ""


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


@lru_cache(maxsize=None)
def _groups_of(user: str, primary: int) -> list[int]:
    return os.getgrouplist(user, primary)
