"""What to run, how it ended, and the last step of starting it."""

from __future__ import annotations

import errno

from .base import NEVER, TYPE_CHECKING, clock, decoded, os, printable, say

if TYPE_CHECKING:
    from .flags import Flags

# How much of a job has to be gone for it to count as ended.
LEADER, GROUP, DESCENDANTS = range(3)

# Why a guard stopped its job.
TIMED_OUT = "timed_out"
LOCK_LOST = "lock_lost"
STOPPED = "stopped"
GUARD_DIED = "guard_died"

NOT_EXECUTABLE, NOT_FOUND = 126, 127


class Job:
    def __init__(self, guard: str, argv: list[str], environment: dict[bytes, bytes], flags: Flags) -> None:
        self.guard = guard
        self.argv = argv
        self.environment = environment
        self.environment.pop(b"CRONLOCK_NOW", None)  # It is meant for this guard, not for one that the job starts.
        self.directory = flags.text("chdir")
        self.inherited_fd: int | None = None
        self.awaited = LEADER if flags.is_hand_written else GROUP  # Before the guard returns.
        self.locked_for = DESCENDANTS if flags.is_on("lock-children") else GROUP
        self.timeout_at = NEVER
        if flags.auto_timeout:
            from .ticks import auto_timeout  # Few jobs need it, and solo must start quickly.

            self.timeout_at = clock() + auto_timeout(flags.text("schedule"), flags.text("zone"))

    def limit_to(self, seconds: float) -> None:
        if seconds and self.timeout_at == NEVER:
            self.timeout_at = clock() + seconds


class Ending:
    def __init__(self, exit_code: int, reason: str = "") -> None:
        self.exit_code = exit_code
        self.reason = reason


def exit_code_of(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def execute(job: Job) -> int:
    """Replace this process with the job. Returns, with the shell's code for it, only if that fails."""
    if job.inherited_fd is not None:
        os.set_inheritable(job.inherited_fd, True)
    if job.directory:
        try:
            from os.path import expanduser  # Few jobs need it, and solo must start quickly.

            os.chdir(expanduser(job.directory))
        except OSError as error:
            say(f"{job.guard}: cannot enter {printable(job.directory)}: {error.strerror}")
            return NOT_EXECUTABLE
        job.environment[b"PWD"] = os.getcwdb()
    failure = errno.ENOENT
    for path in _places_to_try(job):
        number = _try_exec(path, job)
        if number not in (errno.ENOENT, errno.ENOTDIR):
            failure = number
    say(f"{job.guard}: cannot run {printable(job.argv[0])}: {os.strerror(failure)}")
    return NOT_FOUND if failure == errno.ENOENT else NOT_EXECUTABLE


def _places_to_try(job: Job) -> list[str]:
    program = job.argv[0]
    if "/" in program:
        return [program]
    folders = decoded(job.environment.get(b"PATH", b"/usr/bin:/bin")).split(":")
    return [f"{folder or '.'}/{program}" for folder in folders if program]


def _try_exec(path: str, job: Job) -> int:
    try:
        os.execve(path, job.argv, job.environment)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line.
            os.execve("/bin/sh", ["/bin/sh", path, *job.argv[1:]], job.environment)
        return error.errno or errno.ENOENT
