"""What every part of a guard needs. This package is private to the collection.

The package is copied to hosts and starts once per cron launch, so it imports only itself and the
cheapest corners of the standard library: `signal`, `socket`, `re` and `typing` each cost more than
the rest of solo together. What solo imports takes the C modules under `os`, `signal`, `socket` and
`stat` from here.
"""

from __future__ import annotations

import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import _socket as socket
    import os
    import signal
    import stat
else:
    import _signal as signal
    import _socket as socket
    import _stat as stat
    import posix as os

__all__ = ["os", "signal", "socket", "stat"]

VERSION = "1.0.0"
NEVER = float("inf")
LONGEST_POLL = 3600.0


class GuardError(Exception):
    """A reason not to run the job, worded for the operator."""


def clock() -> float:
    """Seconds that nobody can set, and that go on while the host is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def readable(fds: list[int], until: float) -> list[int]:
    """Wait until one of `fds` can be read, or until that time on `clock`."""
    poller = select.poll()
    for fd in fds:
        poller.register(fd, select.POLLIN)
    while True:
        events = poller.poll(min(max(until - clock(), 0), LONGEST_POLL) * 1000)
        if events or clock() >= until:
            return [event[0] for event in events]


def pause(seconds: float) -> None:
    readable([], clock() + seconds)


def read_file(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def encoded(text: str) -> bytes:
    return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def decoded(data: bytes) -> str:
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)


def say(text: str, fd: int = 2) -> None:
    try:
        os.write(fd, encoded(text + "\n"))
    except OSError:
        return  # A closed or full stream must not change what happens to the job.


def on_terminal() -> bool:
    return os.isatty(2)


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def parse_number(text: str, longest: int = 12) -> float | None:
    """A plain decimal number that is not negative, or None."""
    digits = text.replace(".", "", 1)
    return float(text) if digits.isascii() and digits.isdigit() and len(digits) <= longest else None


def given_environment() -> dict[bytes, bytes]:
    """The environment as the caller passed it. Python adds LC_CTYPE to its own under cron's locale."""
    pairs = (entry.partition(b"=") for entry in read_file("/proc/self/environ").split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def restore_interrupt() -> None:
    """Let Ctrl-C end the guard as it ends any program, without a traceback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
