"""Reads and replaces files without being led astray by another user, and without half-written states."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import struct
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from .._model.problems import Refusal
from .._store.layout import untrusted_part

LARGEST_FILE = 64 << 20
TEMPORARY_SUFFIX = ".cronlock-new"

_ACL_ATTRIBUTE = "system.posix_acl_access"
# From linux/posix_acl.h and linux/posix_acl_xattr.h.
_ACL_VERSION = 2
_OWNER, _USER, _GROUP, _MASK, _OTHERS = 0x01, 0x02, 0x04, 0x10, 0x20
_NO_ID = 0xFFFFFFFF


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
            write_acl(file.fileno(), acl)  # First, as a wider mode would open the draft to inherited entries.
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


def acl_for_readers(uids: Collection[int], is_folder: bool = False) -> bytes:
    """A list that opens a file to its owner and those users alone. The mode shows as 0640, as it holds the mask.

    They may pass through a folder, and not list it.
    """
    granted = os.X_OK if is_folder else os.R_OK
    entries = [
        (_OWNER, os.R_OK | os.W_OK | granted, _NO_ID),
        *((_USER, granted, uid) for uid in sorted(uids)),
        (_GROUP, 0, _NO_ID),
        (_MASK, granted, _NO_ID),
        (_OTHERS, 0, _NO_ID),
    ]
    return struct.pack("<I", _ACL_VERSION) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def read_acl(file: str | int) -> bytes | None:
    """The file's list, or None if its mode says all."""
    try:
        return os.getxattr(file, _ACL_ATTRIBUTE)
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOTSUP):
            raise
        return None


def write_acl(fd: int, acl: bytes | None) -> None:
    """Replace the file's whole list, which a new file may have inherited from its folder. None removes it."""
    if acl:
        os.setxattr(fd, _ACL_ATTRIBUTE, acl)
    elif read_acl(fd):
        os.removexattr(fd, _ACL_ATTRIBUTE)


def has_acls(folder: str) -> bool:
    """Try one on a file with no name. Reading would not tell: an overlay hides that its upper layer has none."""
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".") as file:
            write_acl(file.fileno(), acl_for_readers([0]))
    except OSError as error:
        return error.errno != errno.ENOTSUP  # Any other trouble is for the real write to report.
    return True
