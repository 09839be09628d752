"""What to run, how it ended, and the last step of starting it."""

from __future__ import annotations

import errno
import os

from ..._model import history
from ..._model.record import TYPE_CHECKING, Record
from ..._model.text import printable
from ..._store.system import say

if TYPE_CHECKING:
    from typing import Final, Literal

    from ..._model.history import Outcome

    Extent = Literal["leader", "group", "descendants"]
    Streams = tuple[int, int]
    StopReason = Literal["timed_out", "lock_lost", "stopped", "signalled", "guard_died", "halted"]

# How much of a job has to be gone for it to count as ended.
LEADER: Final = "leader"
GROUP: Final = "group"
DESCENDANTS: Final = "descendants"

# Why a guard stopped its job.
TIMED_OUT: Final = "timed_out"
LOCK_LOST: Final = "lock_lost"
STOPPED: Final = "stopped"
SIGNALLED: Final = "signalled"  # As at a shutdown.
GUARD_DIED: Final = "guard_died"
HALTED: Final = "halted"  # It ends only a wait.
STOP_REASONS: dict[str, StopReason] = {
    reason: reason for reason in (TIMED_OUT, LOCK_LOST, STOPPED, SIGNALLED, GUARD_DIED)
}
_EXPLANATIONS = {
    TIMED_OUT: "it reached its timeout",
    LOCK_LOST: "its lock was lost or could not be renewed",
    STOPPED: "an operator asked for that",
    SIGNALLED: "its guard was told to end, as at a shutdown",
    HALTED: "it was paused, disabled or removed meanwhile",
    GUARD_DIED: "a process of its guard was killed",
}

NOT_EXECUTABLE = 126
NOT_FOUND = 127
LEASE_ENDED_BEFORE_START = 201  # Only cronlock has leases, and this is its code for trouble with the lock.


class Command(Record):
    guard: str
    argv: list[str]
    environment: dict[bytes, bytes]
    directory: str
    inherited_fd: int | None
    awaited: Extent  # Before the guard returns.
    locked_for: Extent
    timeout_at: float
    streams: Streams | None = None  # Its standard output and error, if those are not the guard's.


class Ending(Record):
    exit_code: int
    reason: StopReason | None = None
    lingers: bool = False  # The run goes on in the background, and its watchdog will see how it ends.
    was_interrupted: bool = False  # Somebody sent the guard a signal to end, which it passed on.

    @property
    def outcome(self) -> Outcome:
        if self.reason is None:
            return history.FAILED if self.exit_code else history.RAN
        if self.reason == TIMED_OUT or self.reason == LOCK_LOST:
            return self.reason
        return history.STOPPED

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self.reason] if self.reason else "it ended by itself"


def exit_code_of(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def execute(command: Command) -> int:
    """Replace this process with the job. Returns, with the shell's code for it, only if that fails."""
    if command.streams:
        os.dup2(command.streams[0], 1)
        os.dup2(command.streams[1], 2)
    if command.inherited_fd is not None:
        os.set_inheritable(command.inherited_fd, True)
    if command.directory:
        try:
            os.chdir(os.path.expanduser(command.directory))
        except OSError as error:
            say(f"{command.guard}: cannot enter {printable(command.directory)}: {error.strerror}")
            return NOT_EXECUTABLE
        command.environment[b"PWD"] = os.getcwdb()
    failure = errno.ENOENT
    for path in _places_to_try(command):
        number = _try_exec(path, command)
        if number not in (errno.ENOENT, errno.ENOTDIR):
            failure = number
    say(f"{command.guard}: cannot run {printable(command.argv[0])}: {os.strerror(failure)}")
    return NOT_FOUND if failure == errno.ENOENT else NOT_EXECUTABLE


def _places_to_try(command: Command) -> list[str]:
    program = command.argv[0]
    if "/" in program:
        return [program]
    folders = os.fsdecode(command.environment.get(b"PATH", b"/usr/bin:/bin")).split(":")
    return [f"{folder or '.'}/{program}" for folder in folders if program]


def _try_exec(path: str, command: Command) -> int:
    try:
        os.execve(path, command.argv, command.environment)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line.
            os.execve("/bin/sh", ["/bin/sh", path, *command.argv[1:]], command.environment)
        return error.errno or errno.ENOENT
