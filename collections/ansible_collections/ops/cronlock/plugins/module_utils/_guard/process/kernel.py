"""Linux features that the standard library does not wrap."""

from __future__ import annotations

import _ctypes  # `ctypes` itself takes several times as long to import.
import fcntl
import os

from ..base import signal
from .processes import Process

PR_SET_NAME = 15
PR_SET_CHILD_SUBREAPER = 36
WATCHDOG_NAME = "job-watchdog"


def _prctl(option: int, value: int | bytes) -> None:
    prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
    if _ctypes.call_function(prctl, (option, value, 0, 0, 0)) != 0:
        raise OSError(f"the kernel refused prctl({option})")


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent ends, so that none gets out of reach."""
    _prctl(PR_SET_CHILD_SUBREAPER, 1)


def stop_adopting_orphans() -> None:
    _prctl(PR_SET_CHILD_SUBREAPER, 0)


def rename(name: str) -> None:
    """Drop the guard's name and arguments, so that `pkill -9 -f solo` leaves someone to stop the job."""
    _prctl(PR_SET_NAME, name.encode())
    start, end = Process(os.getpid()).argv_memory
    try:
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), name.encode()[: end - start - 1].ljust(end - start, b"\0"), start)
    except OSError:
        return  # Hardened kernels forbid this. The tripwire still covers the job's group.


class Tripwire:
    """Makes the kernel kill a process group when this process dies, however it dies.

    Closing one end of a pipe signals the owner of the other end, and that signal can be SIGKILL.
    Both ends are armed because a dying process closes them in no promised order.
    """

    def __init__(self) -> None:
        self._ends = os.pipe()

    def arm(self, group: int) -> None:
        for fd in self._ends:
            fcntl.fcntl(fd, fcntl.F_SETOWN, -group)
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)

    def disarm(self) -> None:
        for fd in self._ends:
            fcntl.fcntl(fd, fcntl.F_SETFL, 0)
