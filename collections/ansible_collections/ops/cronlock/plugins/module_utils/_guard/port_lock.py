"""solo's lock: a listening socket on a loopback address made from the user's id."""

from __future__ import annotations

import errno
import fcntl

from .base import GuardError, socket

# High, so that scripts do not reuse it; fixed, so that it marks a process as a holder.
LOCK_FD = 247


def address_of(uid: int) -> str:
    return f"127.{uid >> 8 & 255}.{uid & 255}.1"


def take(address: str, port: int) -> int | None:
    """The lock's descriptor, or None if the port is busy."""
    try:
        lock = _high_socket()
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


def _high_socket() -> socket.socket:
    low = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
    try:
        high = fcntl.fcntl(low.fileno(), fcntl.F_DUPFD_CLOEXEC, LOCK_FD)
    except OSError:
        return low  # `ulimit -n` is below LOCK_FD. The lock holds all the same.
    low.close()
    return socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, high)
