"""The file that holds a job's journal."""

from __future__ import annotations

import errno
import os

from ..._core import journal
from ..._core.record import TYPE_CHECKING
from .record_files import lock_briefly, open_own, record_id

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..._core.job import Job
    from ..._core.journal import Journal

# One write of one page, always of this size, so that a crash or a full disk cannot leave half of it.
SIZE = 4096


class JournalFile:
    def __init__(self, state_folder: str, uid: int, job: Job) -> None:
        self.path = f"{state_folder}/{uid}/{record_id(job)}.journal"
        self._uid = uid

    def read(self) -> Journal | None:
        try:
            fd = open_own(self.path, self._uid, os.O_RDONLY)
        except OSError:
            return None
        try:
            lock_briefly(fd)
            return _read(fd)
        finally:
            os.close(fd)

    def update(self, change: Callable[[Journal | None], Journal], durably: bool = False) -> Journal:
        """Raises OSError unless the change was written, with no other writer in between."""
        fd = open_own(self.path, self._uid, os.O_RDWR | os.O_CREAT)
        try:
            if not lock_briefly(fd):
                raise OSError(errno.EAGAIN, "another process keeps it locked", self.path)
            changed = change(_read(fd))
            if os.pwrite(fd, changed.line().encode(errors="replace").ljust(SIZE, b"\n"), 0) != SIZE:
                raise OSError(errno.ENOSPC, "short write", self.path)
            if durably:
                os.fsync(fd)
            return changed
        finally:
            os.close(fd)


def _read(fd: int) -> Journal | None:
    return journal.parse(os.pread(fd, SIZE, 0).decode(errors="replace"))
