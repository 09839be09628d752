"""Linux features that the standard library does not wrap."""

from __future__ import annotations

import _ctypes  # `ctypes` itself takes several times as long to import.
import fcntl
import os

from ..base import read_file, signal
from .processes import Process

PR_SET_NAME = 15
PR_SET_CHILD_SUBREAPER = 36
# Jobs search the process list for words such as `watchdog`, so our helpers' names hold none.
WATCHDOG_NAME = "clk-w"
RELAY_NAME = "clk-o"
SENDER_NAME = "clk-p"
WATCHDOG_NAMES = (WATCHDOG_NAME, "job-watchdog")  # A run that began before an upgrade may have the second.
# A pipe that holds a guard's arguments, once its title has taken their place. Only its user and root can open that.
ARGUMENTS_FD = 246
_PIPE_CAPACITY = 1 << 16


def _call(function: str, *arguments: int | bytes) -> int:
    address = _ctypes.dlsym(_ctypes.dlopen(None), function)  # type: ignore[arg-type]
    return int(_ctypes.call_function(address, arguments))


def _prctl(option: int, value: int | bytes) -> None:
    if _call("prctl", option, value, 0, 0, 0) != 0:
        raise OSError(f"the kernel refused prctl({option})")


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent ends, so that none gets out of reach."""
    _prctl(PR_SET_CHILD_SUBREAPER, 1)


def stop_adopting_orphans() -> None:
    _prctl(PR_SET_CHILD_SUBREAPER, 0)


def rename(name: str) -> None:
    """Make `name` all that the process list shows of this process."""
    _prctl(PR_SET_NAME, name.encode())
    start, end = Process(os.getpid()).argv_memory
    try:
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), name.encode()[: end - start - 1].ljust(end - start, b"\0"), start)
    except OSError:
        return  # A sandbox may forbid this.


def hide_arguments(title: str) -> None:
    """Take a guard's arguments off the process list, where its job would mistake them for a copy of itself."""
    kept, inlet = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    os.write(inlet, read_file("/proc/self/cmdline"))
    os.close(inlet)
    move_to(kept, ARGUMENTS_FD)
    rename(title)


def hidden_arguments(process: Process) -> list[str]:
    """The arguments that a guard was started with. Of another user's guard, only root learns more than the title."""
    path = f"/proc/{process.pid}/fd/{ARGUMENTS_FD}"
    try:
        if not os.readlink(path).startswith("pipe:"):
            return process.argv()
        kept = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:  # It is just starting, or began before an upgrade.
        return process.argv()
    copy, inlet = os.pipe()
    _call("tee", kept, inlet, _PIPE_CAPACITY, 0)  # Unlike a read, this leaves them there for the next to ask.
    os.close(inlet)
    os.close(kept)
    with open(copy, "rb") as file:
        return os.fsdecode(file.read()).rstrip("\0").split("\0")


def move_to(fd: int, wanted: int) -> int:
    """Give a descriptor the number by which other processes look for it. Returns its new number."""
    try:
        moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, wanted)
    except OSError:
        return fd  # `ulimit -n` is below that number. It works all the same.
    os.close(fd)
    return moved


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
