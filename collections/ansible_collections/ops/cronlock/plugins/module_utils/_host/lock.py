"""The host lock, under which a task reads, plans and writes."""

from __future__ import annotations

import fcntl
import os
import pwd
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .._refusal import Refusal
from .users import is_root

ROOT_LOCK = "/run/ops-cronlock.lock"
USER_LOCK = ".ops-cronlock.lock"
LONGEST_WAIT = 600
# A crontab command is given this, so that it keeps the lock if it outlives a task that was killed.
held: list[int] = []


@contextmanager
def host_lock(check_mode: bool, scratch_folder: str = "") -> Iterator[None]:
    """Only its owner can open a lock file, so no user can hold up another's tasks."""
    if check_mode:
        yield
        return
    if scratch_folder:
        path, flags = scratch_folder, os.O_RDONLY | os.O_DIRECTORY
    else:
        path = ROOT_LOCK if is_root() else os.path.join(pwd.getpwuid(os.geteuid()).pw_dir, USER_LOCK)
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    fd = os.open(path, flags, 0o600)
    held.append(fd)
    try:
        _wait_for(fd, path)
        yield
    finally:
        os.close(held.pop())


def _wait_for(fd: int, path: str) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.02)
    raise Refusal(f"another task has held {path} for {LONGEST_WAIT} s: find it with `fuser {path}`, and end it")
