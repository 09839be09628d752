"""Reads and replaces files without being led astray by another user, and without half-written states."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .._refusal import Refusal
from .._store.layout import untrusted_part
from . import acls

LARGEST_FILE = 64 << 20
TEMPORARY_SUFFIX = ".cronlock-new"


def read_text(path: str, limit: int = LARGEST_FILE) -> str:
    """The start of a plain file. A pipe or device, which might never end, is an error."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(0, "not a plain file", path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
        return file.read(min(limit, os.fstat(file.fileno()).st_size)).decode(errors="surrogateescape")


def text_or_none(path: str, limit: int = LARGEST_FILE) -> str | None:
    try:
        return read_text(path, limit)
    except (OSError, ValueError):
        return None


def require_trusted(path: str, option: str) -> None:
    part = untrusted_part(path) if os.geteuid() == 0 else None
    if part:
        raise Refusal(
            f"{option} {path} lies behind {part}, which another user controls, so root will not write there: "
            "choose a place of root's, or run the task as that user with become_user"
        )


def make_folder(path: str) -> None:
    """Every user must be able to reach it, whatever the umask."""
    if not os.path.isdir(path):
        make_folder(os.path.dirname(path))
        with usual_umask():
            os.makedirs(path, 0o755, exist_ok=True)


@contextmanager
def usual_umask() -> Iterator[None]:
    mask = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(mask)


def replace_file(path: str, text: str, mode: int | None = None, group: int = -1, acl: bytes | None = None) -> None:
    """With no `mode`, a file keeps its owner, mode and labels. The caller holds the host lock."""
    folder, name = os.path.split(path)
    temporary = f"{folder}/.{name}{TEMPORARY_SUFFIX}"  # No cron loads a name with a dot first.
    old = os.lstat(path) if os.path.lexists(path) else None
    remove(temporary)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            acls.write(file.fileno(), acl)  # First, as a wider mode would open the draft to inherited entries.
            if old and mode is None:
                os.fchown(file.fileno(), old.st_uid, old.st_gid if os.geteuid() == 0 else -1)
                shutil.copystat(path, temporary)
            else:
                os.fchown(file.fileno(), -1, group)
                os.fchmod(file.fileno(), 0o644 if mode is None else mode)
            os.fsync(file.fileno())
        touch_anew(temporary, old.st_mtime if old else 0)
        os.replace(temporary, path)
    finally:
        remove(temporary)


def touch_anew(path: str, old_mtime: float) -> None:
    """Cron compares whole seconds, and would miss a second change within one."""
    now = time.time()
    # An mtime just ahead of the clock comes from an earlier change of ours.
    is_recent = 0 <= int(old_mtime) - int(now) < 60
    moment = old_mtime + 1 if is_recent else now
    os.utime(path, (moment, moment))


def remove(path: str, folder: int | None = None) -> bool:
    try:
        os.unlink(path, dir_fd=folder)
    except FileNotFoundError:
        return False
    return True
