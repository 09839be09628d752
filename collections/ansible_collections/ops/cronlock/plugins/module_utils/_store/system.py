"""What a guard needs of the system at every launch: clocks, streams, syslog and its environment.

Like all that solo loads at every launch, it does without `re` and `typing`, which take long to import.
"""

from __future__ import annotations

import os
import select
import time

from .._model.record import TYPE_CHECKING

# The C modules behind `signal` and `socket` have all that we use, and load 7 ms sooner.
if TYPE_CHECKING:
    import _socket as socket
    import signal
else:
    import _signal as signal
    import _socket as socket

__all__ = ["signal", "socket"]

VERSION = "2.0.0"
NEVER = float("inf")
LONGEST_POLL = 3600.0
CRON_FACILITY = 9 << 3
WARNING = 4
INFO = 6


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


def say(text: str, fd: int = 2) -> None:
    try:
        os.write(fd, os.fsencode(text + "\n"))
    except OSError:
        return  # A closed or full stream must not change what happens to the job.


def syslog(program: str, level: int, text: str) -> None:
    """Unlike the C library's, this never waits for a syslog daemon that has stopped reading."""
    line = f"<{CRON_FACILITY | level}>{program}[{os.getpid()}]: {text}"
    try:
        log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        log.sendto(line.encode(), "/dev/log")
    except OSError:
        return


def on_terminal() -> bool:
    return os.isatty(2)


def given_environment() -> dict[bytes, bytes]:
    """The environment as the caller passed it. Python adds LC_CTYPE to its own under cron's locale."""
    return variables_in(read_file("/proc/self/environ").split(b"\0"))


def variables_in(assignments: list[bytes]) -> dict[bytes, bytes]:
    pairs = (entry.partition(b"=") for entry in assignments)
    return {name: value for name, equals, value in pairs if name and equals}


def restore_interrupt() -> None:
    """Let Ctrl-C end the guard as it ends any program, without a traceback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def reserve_standard_streams() -> None:
    """Fill those that the caller closed, or our next pipe would take their number and be sent our messages.

    The fillers close at exec, so the job finds its streams as the caller left them.
    """
    while True:
        filler = os.open("/dev/null", os.O_RDWR | os.O_CLOEXEC)
        if filler > 2:
            os.close(filler)
            return
