"""A loopback port as a lock: whoever listens on it holds it."""

from __future__ import annotations

import errno

from ..._core.errors import GuardError
from ..base import socket
from ..process.kernel import move_to

# High, so that scripts do not reuse it; fixed, so that it marks a process as a holder.
LOCK_FD = 247
GROUP_LOCK_FD = 248
# The same for all users. No user's own address ends in 2.
GROUP_ADDRESS = "127.0.0.2"


def address_of(uid: int) -> str:
    return f"127.{uid >> 8 & 255}.{uid & 255}.1"


def take(address: str, port: int, wanted_fd: int = LOCK_FD) -> int | None:
    """The lock's descriptor, or None if the port is busy."""
    try:
        fd = move_to(socket.socket(socket.AF_INET, socket.SOCK_STREAM).detach(), wanted_fd)
        lock = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, fd)
        try:
            lock.bind((address, port))
            lock.listen(0)
            return lock.detach()
        finally:
            lock.close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return None
        raise GuardError(f"cannot bind {address}:{port}: {error.strerror}") from error
