"""A job's files on a host: its history, journal and kept output. Each is its user's, so none is trusted."""

from __future__ import annotations

import errno
import fcntl
import os
import stat

from .._model import history, journal
from .._model.history import LONGEST_TAIL, Tail
from .._model.job import Job
from .._model.record import TYPE_CHECKING, Record
from .system import pause

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._model.journal import Journal


LARGEST_HISTORY = 1 << 17
LOCK_ATTEMPTS = 25
LOCK_PAUSE = 0.002
MERSENNE_PRIME = 2**61 - 1
MOST_LINKS = 40
_FOLDER = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW

# One write of one page, always of this size, so that a crash or a full disk cannot leave half of it.
JOURNAL_SIZE = 4096

SLOTS = 10
LARGEST_OUTPUT_FILE = LONGEST_TAIL + 4096
LONGEST_NUMBER = 20


class UntrustedLink(OSError):
    """Its `filename` is a link that another user could have put there."""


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


def open_folder(path: str, create: bool = False) -> int:
    """Open a folder that another user may own, such as the node exporter's, following no link that they control.

    Each step starts from the descriptor of the last, so nothing can be swapped between a check and its use.
    With `create`, missing folders are made, with the caller's umask.
    """
    names = _names_in(path if os.path.isabs(path) else f"{os.getcwd()}/{path}")
    reached = "/"
    links = 0
    is_way_roots = True
    folder = os.open(reached, _FOLDER)
    try:
        while names:
            name = names.pop(0)
            is_way_roots = is_way_roots and _is_roots_alone(os.fstat(folder))
            place = os.path.join(reached, name)
            try:
                inner = _enter(folder, name, create)
            except NotADirectoryError:
                links += 1
                if links > MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path) from None
                names = _names_in(_target_of_link(folder, place, is_way_roots)) + names
                continue
            os.close(folder)
            folder = inner
            reached = place
        return os.dup(folder)
    finally:
        os.close(folder)


def _names_in(path: str) -> list[str]:
    """The steps of a path. An absolute one starts with the step "/"."""
    names = [name for name in path.split("/") if name]
    return ["/", *names] if os.path.isabs(path) else names


def _is_roots_alone(folder: os.stat_result) -> bool:
    """Whether nobody else can rename what root has in the folder."""
    is_shared = folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not folder.st_mode & stat.S_ISVTX
    return folder.st_uid == 0 and not is_shared


def _enter(folder: int, name: str, create: bool) -> int:
    try:
        return os.open(name, _FOLDER, dir_fd=folder)
    except FileNotFoundError:
        if not create:
            raise
    os.mkdir(name, 0o755, dir_fd=folder)
    return os.open(name, _FOLDER, dir_fd=folder)


def _target_of_link(folder: int, path: str, is_way_roots: bool) -> str:
    fd = os.open(os.path.basename(path), os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        status = os.fstat(fd)
        if not stat.S_ISLNK(status.st_mode):
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
        # Whoever can write in a folder on the way could have moved one of root's own links here.
        if status.st_uid not in (0, os.geteuid()) or (os.geteuid() == 0 and not is_way_roots):
            raise UntrustedLink(errno.EPERM, f"{path} is a link that another user controls", path)
        return os.readlink("", dir_fd=fd)
    finally:
        os.close(fd)


def open_own(path: str, uid: int, flags: int, mode: int = 0o600, folder: int | None = None) -> int:
    """Open a plain file of that user's: never a link, a pipe, or what someone else put there."""
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, mode, dir_fd=folder)
    if not is_own(os.fstat(fd), uid):
        os.close(fd)
        raise OSError(errno.EPERM, "not a plain file of the job's user", path)
    return fd


def is_own(status: os.stat_result, uid: int) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_uid == uid and status.st_nlink == 1


def history_text(path: str, uid: int) -> str:
    try:
        fd = open_own(path, uid, os.O_RDONLY)
    except OSError:
        return ""
    try:
        return _read_history(fd)
    finally:
        os.close(fd)


def add_to_history(path: str, run: history.Run) -> str:
    """Returns the new text. Rewrites the file in place: a rename would make some filesystems wait for the disk."""
    fd = open_own(path, os.geteuid(), os.O_RDWR | os.O_CREAT)
    try:
        lock_briefly(fd)
        text = history.extended(_read_history(fd), run)
        data = os.fsencode(text)
        if os.pwrite(fd, data, 0) != len(data):
            raise OSError(errno.ENOSPC, "short write", path)
        os.ftruncate(fd, len(data))
        return text
    finally:
        os.close(fd)


def write_metrics(path: str, text: str) -> None:
    """One write, padded to the old length, so that a scrape never finds the file empty or cut."""
    folder = open_folder(os.path.dirname(path))
    try:
        fd = open_own(os.path.basename(path), os.geteuid(), os.O_WRONLY | os.O_CREAT, folder=folder)
    finally:
        os.close(folder)
    try:
        lock_briefly(fd)
        data = text.encode(errors="replace").ljust(min(os.fstat(fd).st_size, LARGEST_HISTORY), b"\n")
        os.pwrite(fd, data, 0)
        os.ftruncate(fd, len(data))  # The folder's owner may have given this name to a private file.
        os.fchmod(fd, 0o644)
    finally:
        os.close(fd)


def _read_history(fd: int) -> str:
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
            return _read_journal(fd)
        finally:
            os.close(fd)

    def update(self, change: Callable[[Journal | None], Journal], durably: bool = False) -> Journal:
        """Raises OSError unless the change was written, with no other writer in between."""
        fd = open_own(self.path, self._uid, os.O_RDWR | os.O_CREAT)
        try:
            if not lock_briefly(fd):
                raise OSError(errno.EAGAIN, "another process keeps it locked", self.path)
            changed = change(_read_journal(fd))
            if os.pwrite(fd, changed.line().encode(errors="replace").ljust(JOURNAL_SIZE, b"\n"), 0) != JOURNAL_SIZE:
                raise OSError(errno.ENOSPC, "short write", self.path)
            if durably:
                os.fsync(fd)
            return changed
        finally:
            os.close(fd)


def _read_journal(fd: int) -> Journal | None:
    return journal.parse(os.pread(fd, JOURNAL_SIZE, 0).decode(errors="replace"))


class Kept(Record):
    run: history.Run
    serial: int
    tail: Tail


class OutputFiles:
    def __init__(self, state_folder: str, uid: int, job: Job) -> None:
        self._stem = f"{state_folder}/{uid}/{record_id(job)}.output"
        self._uid = uid

    def recent(self) -> list[Kept]:
        """Newest first. A file that is damaged, or is not the user's own, is left out."""
        found = (self._read(str(slot)) for slot in range(SLOTS))
        return sorted(filter(None, found), key=lambda kept: kept.serial, reverse=True)

    def last_failure(self) -> Kept | None:
        return self._read("failure")

    def add(self, run: history.Run, tail: Tail) -> None:
        """Raises OSError."""
        recent = self.recent()
        serial = recent[0].serial + 1 if recent else 0
        content = os.fsencode(f"{run.line()}{serial} {tail.cut} {len(tail.data)}\n") + tail.data
        if run.outcome != history.RAN:
            self._write("failure", content)
        self._write(str(serial % SLOTS), content)

    def _read(self, slot: str) -> Kept | None:
        try:
            with open(open_own(f"{self._stem}-{slot}", self._uid, os.O_RDONLY), "rb") as file:
                return _parse_output(file.read(LARGEST_OUTPUT_FILE))
        except OSError:
            return None

    def _write(self, slot: str, content: bytes) -> None:
        """In place, which needs no new room on a full disk unless the output has grown."""
        with open(open_own(f"{self._stem}-{slot}", self._uid, os.O_WRONLY | os.O_CREAT), "wb") as file:
            lock_briefly(file.fileno())
            file.write(content)
            file.truncate()


def _parse_output(content: bytes) -> Kept | None:
    if content.count(b"\n") < 2:
        return None
    run_line, number_line, data = content.split(b"\n", 2)
    runs = history.parse(run_line.decode(errors="replace") + "\n")
    numbers = number_line.split()
    if not runs or len(numbers) != 3 or not all(word.isdigit() and len(word) <= LONGEST_NUMBER for word in numbers):
        return None
    serial, cut, size = map(int, numbers)
    return Kept(run=runs[0], serial=serial, tail=Tail(data=data, cut=cut)) if size == len(data) else None
