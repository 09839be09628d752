"""The files that runs are recorded in. Each belongs to the job's user, so nothing in it is trusted."""

from __future__ import annotations

import errno
import fcntl

from . import history
from .base import encoded, os, pause, stat

LARGEST_HISTORY = 1 << 15
LOCK_ATTEMPTS, LOCK_PAUSE = 25, 0.002
MERSENNE_PRIME = 2**61 - 1


def record_id(guard: str, name: str, lock: str) -> str:
    """A file name for a job. The hash is arithmetic because hashlib is slow to import."""
    digest = int.from_bytes(encoded(f"{name}\n{lock}"), "big") * 0x9E3779B97F4A7C15 % MERSENNE_PRIME
    slug = "".join(char if char.isascii() and char.isalnum() else "_" for char in (name or lock)[:40])
    return f"{guard}-{slug}-{digest:016x}"


def history_path(state_folder: str, uid: int, job_id: str) -> str:
    return f"{state_folder}/{uid}/{job_id}.history"


def metrics_path(metrics_folder: str, uid: int, job_id: str) -> str:
    return f"{metrics_folder}/cronlock-{uid}-{job_id}.prom"


def open_own(path: str, uid: int, flags: int, mode: int = 0o600) -> int:
    """Open a plain file of that user's: never a link, a pipe, or what someone else put there."""
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, mode)
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode) or status.st_uid != uid or status.st_nlink != 1:
        os.close(fd)
        raise OSError(errno.EPERM, "not a plain file of the job's user", path)
    return fd


def read_history(path: str, uid: int) -> list[history.Run]:
    try:
        fd = open_own(path, uid, os.O_RDONLY)
    except OSError:
        return []
    try:
        return _read(fd)
    finally:
        os.close(fd)


def add_to_history(path: str, run: history.Run) -> list[history.Run]:
    """Rewrites the file in place: a rename would make some filesystems wait for the disk."""
    fd = open_own(path, os.geteuid(), os.O_RDWR | os.O_CREAT)
    try:
        _lock_briefly(fd)
        runs = history.extended(_read(fd), run)
        data = encoded("".join(run.line() for run in runs))
        if os.pwrite(fd, data, 0) != len(data):
            raise OSError(errno.ENOSPC, "short write", path)
        os.ftruncate(fd, len(data))
        return runs
    finally:
        os.close(fd)


def write_metrics(path: str, text: str) -> None:
    """One write, padded to the old length, so that a scrape never finds the file empty or cut."""
    fd = open_own(path, os.geteuid(), os.O_WRONLY | os.O_CREAT)
    try:
        os.pwrite(fd, text.encode(errors="replace").ljust(min(os.fstat(fd).st_size, LARGEST_HISTORY), b"\n"), 0)
        os.fchmod(fd, 0o644)
    finally:
        os.close(fd)


def _read(fd: int) -> list[history.Run]:
    return history.parse(os.pread(fd, LARGEST_HISTORY, 0).decode(errors="replace"))


def _lock_briefly(fd: int) -> None:
    """A writer that was frozen in mid-write must not hold up the others, so give up and write."""
    for attempt in range(LOCK_ATTEMPTS):
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            pause(LOCK_PAUSE * min(attempt + 1, 4))
