"""POSIX access control lists, in the form that the kernel keeps them, so that a host needs no acl package."""

from __future__ import annotations

import errno
import os
import struct
import tempfile
from collections.abc import Collection

_ATTRIBUTE = "system.posix_acl_access"
# From linux/posix_acl.h and linux/posix_acl_xattr.h.
_VERSION = 2
_OWNER, _USER, _GROUP, _MASK, _OTHERS = 0x01, 0x02, 0x04, 0x10, 0x20
_NO_ID = 0xFFFFFFFF


def for_readers(uids: Collection[int]) -> bytes:
    """A list that opens a file to its owner and those users alone. The mode shows as 0640, as it holds the mask."""
    entries = [
        (_OWNER, os.R_OK | os.W_OK, _NO_ID),
        *((_USER, os.R_OK, uid) for uid in sorted(uids)),
        (_GROUP, 0, _NO_ID),
        (_MASK, os.R_OK, _NO_ID),
        (_OTHERS, 0, _NO_ID),
    ]
    return struct.pack("<I", _VERSION) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def read(file: str | int) -> bytes | None:
    """The file's list, or None if its mode says all."""
    try:
        return os.getxattr(file, _ATTRIBUTE)
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOTSUP):
            raise
        return None


def write(fd: int, acl: bytes | None) -> None:
    """Replace the file's whole list, which a new file may have inherited from its folder. None removes it."""
    if acl:
        os.setxattr(fd, _ATTRIBUTE, acl)
    elif read(fd):
        os.removexattr(fd, _ATTRIBUTE)


def are_supported_in(folder: str) -> bool:
    """Try one on a file with no name. Reading would not tell: an overlay hides that its upper layer has none."""
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".") as file:
            write(file.fileno(), for_readers([0]))
    except OSError as error:
        return error.errno != errno.ENOTSUP  # Any other trouble is for the real write to report.
    return True
