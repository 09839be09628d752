"""The files that runs are recorded in. Each belongs to the job's user, so nothing in it is trusted."""

from __future__ import annotations

import errno
import fcntl
import os
import stat

from ..._core import history
from ..._core.job import Job
from ..base import pause

LARGEST_HISTORY = 1 << 17
LOCK_ATTEMPTS = 25
LOCK_PAUSE = 0.002
MERSENNE_PRIME = 2**61 - 1


def history_path(state_folder: str, uid: int, job: Job) -> str:
    return f"{state_folder}/{uid}/{record_id(job)}.history"


def ping_path(state_folder: str, uid: int, job: Job) -> str:
    return f"{state_folder}/{uid}/{record_id(job)}.ping"


def metrics_path(uid: int, job: Job) -> str:
    return f"{job.metrics_dir}/cronlock-{uid}-{record_id(job)}.prom"


def record_id(job: Job) -> str:
    """A file name for a job. It is stored, so the arithmetic of its hash must stay."""
    digest = int.from_bytes(os.fsencode(f"{job.name}\n{job.lock.id}"), "big") * 0x9E3779B97F4A7C15 % MERSENNE_PRIME
    slug = "".join(char if char.isascii() and char.isalnum() else "_" for char in (job.name or job.lock.id)[:40])
    return f"{job.guard}-{slug}-{digest:016x}"


def open_own(path: str, uid: int, flags: int, mode: int = 0o600) -> int:
    """Open a plain file of that user's: never a link, a pipe, or what someone else put there."""
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, mode)
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode) or status.st_uid != uid or status.st_nlink != 1:
        os.close(fd)
        raise OSError(errno.EPERM, "not a plain file of the job's user", path)
    return fd


def history_text(path: str, uid: int) -> str:
    try:
        fd = open_own(path, uid, os.O_RDONLY)
    except OSError:
        return ""
    try:
        return _read(fd)
    finally:
        os.close(fd)


def add_to_history(path: str, run: history.Run) -> str:
    """Returns the new text. Rewrites the file in place: a rename would make some filesystems wait for the disk."""
    fd = open_own(path, os.geteuid(), os.O_RDWR | os.O_CREAT)
    try:
        lock_briefly(fd)
        text = history.extended(_read(fd), run)
        data = os.fsencode(text)
        if os.pwrite(fd, data, 0) != len(data):
            raise OSError(errno.ENOSPC, "short write", path)
        os.ftruncate(fd, len(data))
        return text
    finally:
        os.close(fd)


def write_metrics(path: str, text: str) -> None:
    """One write, padded to the old length, so that a scrape never finds the file empty or cut."""
    fd = open_own(path, os.geteuid(), os.O_WRONLY | os.O_CREAT)
    try:
        lock_briefly(fd)
        os.pwrite(fd, text.encode(errors="replace").ljust(min(os.fstat(fd).st_size, LARGEST_HISTORY), b"\n"), 0)
        os.fchmod(fd, 0o644)
    finally:
        os.close(fd)


def fill_empty_metrics(path: str, uid: int, text: str) -> None:
    """What a launch has written, even a moment ago, stays."""
    fd = open_own(path, uid, os.O_WRONLY)
    try:
        lock_briefly(fd)
        if os.fstat(fd).st_size == 0:
            os.pwrite(fd, text.encode(errors="replace"), 0)
    finally:
        os.close(fd)


def _read(fd: int) -> str:
    return os.pread(fd, LARGEST_HISTORY, 0).decode(errors="replace")


def lock_briefly(fd: int) -> bool:
    """A writer that was frozen in mid-write must not hold up the others, so this may give up."""
    for attempt in range(LOCK_ATTEMPTS):
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            pause(LOCK_PAUSE * min(attempt + 1, 4))
    return False
