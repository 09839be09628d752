"""The solo program: runs a command unless its loopback port is taken."""

from __future__ import annotations

from . import history, port_lock
from .base import (
    NEVER,
    TYPE_CHECKING,
    VERSION,
    GuardError,
    clock,
    given_environment,
    on_terminal,
    os,
    pause,
    printable,
    restore_interrupt,
    say,
)
from .job import NOT_EXECUTABLE, TIMED_OUT, Ending, Job
from .recorder import Recorder
from .solo_flags import USAGE, SoloFlags
from .supervisor import Supervisor

if TYPE_CHECKING:
    from .port_holder import Holder

EXIT_BUSY, EXIT_TIMEOUT, EXIT_USAGE = 98, 142, 255
EXIT_CANNOT_BIND = 13
LOOKS_FOR_HOLDER, PAUSE_BETWEEN_LOOKS = 4, 0.03
UNCOUNTED_ALERT_AGE = 3600
SHELL_CHARACTERS = frozenset(" \t\n$&*(){}[]'\";\\|?<>~`=#!")


def main(arguments: list[str], state_folder: str) -> int:
    restore_interrupt()
    try:
        flags = SoloFlags(arguments)
        if flags.is_on("help") or flags.is_on("version"):
            say(USAGE if flags.is_on("help") else f"solo (ops.cronlock) {VERSION}", 1)
            return 0
        job = _job_of(flags)
        recorder = Recorder("solo", flags, str(flags.port), state_folder)
    except GuardError as error:
        say(f"solo: {error}\n{USAGE.splitlines()[0]}")
        return EXIT_USAGE
    for name in flags.unknown:
        say(f"solo: ignoring unknown flag -{printable(name)}")
    if not flags.port:
        return _run(job, flags, None, recorder)
    try:
        return _lock_and_run(job, flags, recorder)
    except GuardError as error:
        say(f"solo({flags.port}): {error}")
        recorder.record(history.FAILED, EXIT_CANNOT_BIND)
        return EXIT_CANNOT_BIND


def _job_of(flags: SoloFlags) -> Job:
    argv = flags.command
    if len(argv) == 1 and not SHELL_CHARACTERS.isdisjoint(argv[0]):
        argv = ["/bin/sh", "-c", argv[0]]
    job = Job("solo", argv, given_environment(), flags)
    job.limit_to(flags.timeout)
    return job


def _lock_and_run(job: Job, flags: SoloFlags, recorder: Recorder) -> int:
    address = port_lock.address_of(os.getuid())
    if flags.is_on("verbose"):
        say(f"solo: bind {address}:{flags.port}", 1)
    # A run that is just starting or ending cannot be recognised, so look again before blaming a stranger.
    for look in range(LOOKS_FOR_HOLDER):
        pause(PAUSE_BETWEEN_LOOKS if look else 0)
        lock = port_lock.take(address, flags.port)
        if lock is not None:
            return _run(job, flags, lock, recorder)
        from .port_holder import Holders  # Only a skip needs it.

        holder = Holders().of(address, flags.port)
        if holder.is_solo or flags.is_hand_written:
            break
    return _skip(flags, holder, recorder)


def _run(job: Job, flags: SoloFlags, lock: int | None, recorder: Recorder) -> int:
    def finish(ending: Ending) -> int:
        if lock is not None:
            os.close(lock)  # First, so that a hung disk cannot keep the lock.
        exit_code = EXIT_TIMEOUT if ending.reason == TIMED_OUT else ending.exit_code
        recorder.job_ended(ending, exit_code)
        return exit_code

    if flags.is_hand_written or flags.is_on("lock-children"):
        job.inherited_fd = lock
    if flags.sleep:
        pause(min(flags.sleep, job.timeout_at - clock()))
    if job.timeout_at != NEVER and clock() >= job.timeout_at:
        return finish(Ending(EXIT_TIMEOUT, TIMED_OUT))
    try:
        return finish(Supervisor(job, orphaned=finish).wait())
    except GuardError as error:
        say(f"solo: {error}")
        return finish(Ending(NOT_EXECUTABLE))


def _skip(flags: SoloFlags, holder: Holder, recorder: Recorder) -> int:
    busy = f"solo({flags.port}): Address already in use"
    # A run from before adoption has no name and, under the original, cannot even be seen.
    is_own = holder.is_solo or not holder.members if flags.is_hand_written else holder.is_run_of(flags.name)
    if flags.name and not is_own:
        say(f"{busy}\n{recorder.label} did not run: its port is taken by something else, {holder.describe()}")
        recorder.record(history.PORT_TAKEN, EXIT_BUSY)
        return EXIT_BUSY
    quiet = flags.is_on("silent") and not (flags.name and given_environment().get(b"CRONLOCK_NOW"))
    exit_code = 0 if quiet else EXIT_BUSY
    skips = recorder.record(history.SKIPPED, exit_code)
    if not quiet or on_terminal():
        say(f"{busy}\nsolo: held by {holder.describe()}")
    if flags.alert_after and skips == flags.alert_after:
        recorder.report_stuck(skips, holder.describe())
    elif flags.alert_after and skips is None and holder.members and holder.members[0].age() > UNCOUNTED_ALERT_AGE:
        say(f"{recorder.label} looks stuck, and its skips cannot be counted. It is held by {holder.describe()}")
    return exit_code
