"""The host lock, under which a task reads, plans and writes."""

from __future__ import annotations

import fcntl
import os
import pwd
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .._crontab.table import CRON_D, SYSTEM_TABLE
from .._refusal import Refusal
from .users import is_root

ROOT_LOCK = "/run/ops-cronlock.lock"
USER_LOCK = ".ops-cronlock.lock"
LONGEST_WAIT = 600
# A crontab command is given this, so that it keeps the lock if it outlives a task that was killed.
held: list[int] = []


@contextmanager
def host_lock(check_mode: bool, scratch: str = "") -> Iterator[None]:
    """Only its owner can open a lock file, so no user can hold up another's tasks."""
    if check_mode:
        yield
        return
    if scratch:
        path, flags = scratch, os.O_RDONLY | os.O_DIRECTORY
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


def scratch_folder(places: Sequence[tuple[str, str]]) -> str:
    """The folder of files that cron does not read, if a task names no others. It is then locked instead of the host."""
    folders = {os.path.dirname(path) for path, owner in places}
    is_scratch = not any(owner or path == SYSTEM_TABLE for path, owner in places) and CRON_D not in folders
    return min(folders) if folders and is_scratch and os.path.isdir(min(folders)) else ""


def _wait_for(fd: int, path: str) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.02)
    raise Refusal(f"another task has held {path} for {LONGEST_WAIT} s: find it with `fuser {path}`, and end it")
