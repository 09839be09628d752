"""The host lock, under which a task reads, plans and writes."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..._crontab.table import Place, is_system_file
from ..._model.problems import Refusal
from ..._store.record_files import open_own
from .. import users

ROOT_LOCK = "/run/ops-cronlock.lock"
USER_LOCK = ".ops-cronlock.lock"
HOMELESS_LOCK = "/tmp/.ops-cronlock-{uid}.lock"
LONGEST_WAIT = 600
# A crontab command is given this, so that it keeps the lock if it outlives a task that was killed.
held: list[int] = []


@contextmanager
def host_lock(check_mode: bool, scratch: str | None = None) -> Iterator[None]:
    """Only its owner can open a lock file, so no user can hold up another's tasks."""
    if check_mode:
        yield
        return
    path = scratch or _lock_path()
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY) if scratch else _open_lock_file(path)
    held.append(fd)
    try:
        _wait_for(fd, path)
        yield
    finally:
        os.close(held.pop())


def scratch_folder(places: Sequence[Place]) -> str | None:
    """The folder of files that cron does not read, if a task names no others. It is then locked instead of the host."""
    if not places or any(place.owner or is_system_file(place.path) for place in places):
        return None
    folder = min(os.path.dirname(place.path) for place in places)
    return folder if os.path.isdir(folder) else None


def _lock_path() -> str:
    if users.is_root():
        return ROOT_LOCK
    account = users.account(users.current_user())
    if account and os.access(account.pw_dir, os.W_OK | os.X_OK):
        return os.path.join(account.pw_dir, USER_LOCK)
    return HOMELESS_LOCK.format(uid=os.geteuid())


def _open_lock_file(path: str) -> int:
    try:
        if os.path.dirname(path) == os.path.dirname(HOMELESS_LOCK):  # Anyone could have made it.
            return open_own(path, os.geteuid(), os.O_RDWR | os.O_CREAT)
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise Refusal(
            f"cannot use {path} as {users.current_user()}'s lock ({error.strerror}): remove what is there, or set "
            "become: true and name the job's user in `user`"
        ) from error


def _wait_for(fd: int, path: str) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.02)
    raise Refusal(f"another task has held {path} for {LONGEST_WAIT} s: find it with `fuser {path}`, and end it")
