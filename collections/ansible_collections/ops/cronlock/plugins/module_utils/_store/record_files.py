"""A job's files on a host: its history, journal, secrets and kept output. Each is its user's, so none is trusted."""

from __future__ import annotations

import errno
import fcntl
import os
import stat

from .._model import history, journal
from .._model.history import LONGEST_TAIL, Tail
from .._model.job import Job
from .._model.journal import PAGE_SIZE, Journal
from .._model.options import flags_of, job_of, split_flags
from .._model.record import TYPE_CHECKING, Record
from .system import pause, variables_in

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._model.job import Guard


LARGEST_HISTORY = 1 << 21
LARGEST_SECRET = 1 << 21  # Linux gives a program no larger an environment.
LOCK_ATTEMPTS = 25
LOCK_PAUSE = 0.002
MERSENNE_PRIME = 2**61 - 1
MOST_LINKS = 40
_FOLDER = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW

SLOTS = 10
LARGEST_OUTPUT_FILE = LONGEST_TAIL + 4096
LONGEST_NUMBER = 20


class UntrustedLink(OSError):
    """Its `filename` is a link that another user could have put there."""


def ping_path(state_folder: str, uid: int, job: Job) -> str:
    return f"{state_folder}/{uid}/{record_id(job)}.ping"


def env_path(state_folder: str, uid: int, job: Job) -> str:
    return f"{state_folder}/{uid}/{record_id(job)}.env"


def read_secret_env(path: str, uid: int) -> dict[bytes, bytes]:
    """Raises OSError."""
    with open(open_own(path, uid, os.O_RDONLY), "rb") as file:
        return variables_in(file.read(LARGEST_SECRET).split(b"\n")[:-1])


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


def lock_briefly(fd: int) -> bool:
    """A writer that was frozen in mid-write must not hold up the others, so this may give up."""
    for attempt in range(LOCK_ATTEMPTS):
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            pause(LOCK_PAUSE * min(attempt + 1, 4))
    return False


class HistoryFile:
    def __init__(self, path: str, uid: int) -> None:
        self.path = path
        self._uid = uid

    def read(self) -> str:
        try:
            with open(open_own(self.path, self._uid, os.O_RDONLY), "rb") as file:
                return file.read(LARGEST_HISTORY).decode(errors="replace")
        except OSError:
            return ""

    def update(self, change: Callable[[str], str]) -> None:
        """Change the file in place: a rename would make some filesystems wait for the disk. Raises OSError."""
        with open(open_own(self.path, self._uid, os.O_RDWR | os.O_CREAT), "r+b", buffering=0) as file:
            lock_briefly(file.fileno())
            old = file.read(min(os.fstat(file.fileno()).st_size, LARGEST_HISTORY))
            new = os.fsencode(change(old.decode(errors="replace")))
            start = len(old) if new.startswith(old) else 0
            if os.pwrite(file.fileno(), new[start:], start) != len(new) - start:
                raise OSError(errno.ENOSPC, "short write", self.path)
            file.truncate(len(new))


class JournalFile:
    def __init__(self, path: str, uid: int) -> None:
        self.path = path
        self._uid = uid

    def read(self) -> Journal | None:
        try:
            fd = open_own(self.path, self._uid, os.O_RDONLY)
        except OSError:
            return None
        try:
            lock_briefly(fd)
            return journal.parse(os.pread(fd, 2 * PAGE_SIZE, 0))
        finally:
            os.close(fd)

    def update(self, change: Callable[[Journal], Journal], durably: bool = False) -> Journal:
        """Raises OSError unless the change was written, with no other writer in between."""
        fd = open_own(self.path, self._uid, os.O_RDWR | os.O_CREAT)
        try:
            if not lock_briefly(fd):
                raise OSError(errno.EAGAIN, "another process keeps it locked", self.path)
            found = journal.parse(os.pread(fd, 2 * PAGE_SIZE, 0))
            changed = change(found or Journal())
            if found is None or not changed.has_second_page_of(found):
                self._write_page(fd, changed.second_page(), PAGE_SIZE)
            self._write_page(fd, changed.first_page(), 0)
            if durably:
                os.fsync(fd)
            return changed
        finally:
            os.close(fd)

    def _write_page(self, fd: int, page: bytes, offset: int) -> None:
        if os.pwrite(fd, page, offset) != PAGE_SIZE:
            raise OSError(errno.ENOSPC, "short write", self.path)


class Leader(Record):
    """A job that another follows. Tasks note it beside the follower's records, as its port or user may change."""

    uid: int
    job: Job

    def line(self) -> str:
        flags = {**flags_of(self.job), "schedule": self.job.schedule, "zone": self.job.zone}
        words = (f"-{name}" if value is None else f"-{name}={value}" for name, value in flags.items())
        return "\0".join([str(self.uid), self.job.program, *words]) + "\n"


def parse_leaders(text: str, guard: Guard) -> dict[str, Leader]:
    leaders = {}
    for words in (line.split("\0") for line in text.split("\n")[:-1]):
        if len(words) > 2 and words[0].isdecimal():
            job = job_of(guard, split_flags(words[2:])[0])[0].replace(program=words[1])
            leaders[job.name] = Leader(uid=int(words[0]), job=job)
    return leaders


class JobFiles:
    """The files behind a job's ledger."""

    def __init__(self, state_folder: str, uid: int, job: Job) -> None:
        self.folder = f"{state_folder}/{uid}"
        self.id = record_id(job)
        self.uid = uid
        self.history = HistoryFile(f"{self.folder}/{self.id}.history", uid)
        self.journal = JournalFile(f"{self.folder}/{self.id}.journal", uid)
        self.pauses = HistoryFile(f"{self.folder}/{self.id}.pauses", uid)  # This host's copy of the fleet's.
        self.leaders = HistoryFile(f"{self.folder}/{self.id}.leaders", uid)

    def remember_pauses(self, log: str) -> None:
        """Raises OSError. Each line begins with its time, so of two answers from Redis the later has the greatest."""
        if log and log != self.pauses.read():
            self.pauses.update(lambda known: max(log, known, key=lambda text: max(text.split("\n"))))

    def history_text(self, known: Journal | None) -> str:
        """Return the history, with the runs that the journal has or points to."""
        text = self.history.read()
        if known is None:
            return text
        if known.former_id and "/" not in known.former_id:
            former = HistoryFile(f"{self.folder}/{known.former_id}.history", self.uid).read()
            late = [run for run in history.parse_log(former, 3).runs if run.earliest <= known.moved_at < run.ended]
            missing = "".join(run.line() for run in late if run.line() not in text)
            text = history.joined(text, missing) if missing else text
        return text[: text.rfind("\n") + 1] + "".join(run.line() for run in known.unrecorded)

    def log(self, known: Journal | None, depth: int = history.MOST_LINES) -> history.Log:
        return history.parse_log(self.history_text(known), depth)

    def add(self, run: history.Run) -> bool:
        """Record a run, and return whether the history took it. The journal's page has room even on a full disk."""
        known = self.journal.read()
        waiting = known.unrecorded if known else ()

        def with_runs(text: str) -> str:
            for each in (*waiting, run):
                text = history.extended(text, each)
            return text

        try:
            self.history.update(with_runs)
        except OSError:
            if known and run.has_started:
                self.journal.update(lambda journal: journal.with_unrecorded(run))
            return False
        if waiting:
            self.journal.update(lambda journal: journal.replace(unrecorded=()))
        return True


class Kept(Record):
    run: history.Run
    serial: int
    tail: Tail

    def as_bytes(self) -> bytes:
        heading = f"{self.run.line()}{self.serial} {self.tail.cut} {len(self.tail.data)}\n"
        return os.fsencode(heading) + self.tail.data


class OutputFiles:
    """A ring of the last runs' output, and that of the last failure. A run has its place there while it is going."""

    def __init__(self, state_folder: str, uid: int, job: Job) -> None:
        self._stem = f"{state_folder}/{uid}/{record_id(job)}.output"
        self._uid = uid

    def recent(self) -> list[Kept]:
        """Newest first. A file that is damaged, or is not the user's own, is left out."""
        found = (self._read(str(slot)) for slot in range(SLOTS))
        return sorted(filter(None, found), key=lambda kept: kept.serial, reverse=True)

    def last_failure(self) -> Kept | None:
        lost = [kept for kept in self.recent()[:1] if kept.run.outcome == history.LOCK_LOST]
        return lost[0] if lost else self._read("failure")

    def begin(self, run: history.Run) -> tuple[int, int]:
        """Return the serial of a run that is going, and its file. It counts as going while that is open."""
        serial = self._serial_for(run)
        fd = open_own(f"{self._stem}-{serial % SLOTS}", self._uid, os.O_WRONLY | os.O_CREAT)
        lock_briefly(fd)
        return serial, fd

    def add(self, run: history.Run, tail: Tail) -> None:
        """Raises OSError."""
        kept = Kept(run=run, serial=self._serial_for(run), tail=tail)
        if run.outcome != history.RAN:
            self._write("failure", kept)
        self._write(str(kept.serial % SLOTS), kept)

    def paths(self) -> list[str]:
        """Return that of each file that there may be."""
        return [f"{self._stem}-{slot}" for slot in (*range(SLOTS), "failure")]

    def _serial_for(self, run: history.Run) -> int:
        recent = self.recent()
        for kept in recent:
            if abs(kept.run.started - run.started) < 0.001:
                return kept.serial
        if recent and recent[0].run.outcome == history.LOCK_LOST:  # It may not have lived to do this itself.
            self._write("failure", recent[0])
        return recent[0].serial + 1 if recent else 0

    def _read(self, slot: str) -> Kept | None:
        try:
            with open(open_own(f"{self._stem}-{slot}", self._uid, os.O_RDONLY), "rb") as file:
                is_in_use = _is_locked(file.fileno())
                kept = _parse_output(file.read(LARGEST_OUTPUT_FILE))
        except OSError:
            return None
        if kept and kept.run.outcome == history.RUNNING and not is_in_use:
            return kept.replace(run=kept.run.replace(outcome=history.LOCK_LOST))
        return kept

    def _write(self, slot: str, kept: Kept) -> None:
        """In place, which needs no new room on a full disk unless the output has grown."""
        with open(open_own(f"{self._stem}-{slot}", self._uid, os.O_WRONLY | os.O_CREAT), "wb") as file:
            file.write(kept.as_bytes())
            file.truncate()


def _is_locked(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _parse_output(content: bytes) -> Kept | None:
    if content.count(b"\n") < 2:
        return None
    run_line, number_line, data = content.split(b"\n", 2)
    runs = history.parse(run_line.decode(errors="replace") + "\n")
    numbers = number_line.split()
    if not runs or len(numbers) != 3 or not all(word.isdigit() and len(word) <= LONGEST_NUMBER for word in numbers):
        return None
    serial, cut, size = map(int, numbers)
    is_whole = size == len(data) or runs[0].outcome == history.RUNNING  # A power cut may come in mid-write.
    return Kept(run=runs[0], serial=serial, tail=Tail(data=data[:size], cut=cut)) if is_whole else None
