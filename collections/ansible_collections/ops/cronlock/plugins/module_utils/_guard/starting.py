"""Starts a launch that is due, and reports one that fails before its job can start."""

from __future__ import annotations

import os

from .._model import history
from .._model.errors import EXIT_CODES, EarlyExit, GuardError, RedisTrouble
from .._model.job import CRONLOCK, SOLO
from .._model.record import TYPE_CHECKING
from .._model.text import printable
from .._store.record_files import env_path, read_secret_env
from .._store.system import on_terminal, say
from .context import Context
from .launch import Launch
from .reporters import Reporters

if TYPE_CHECKING:
    from .._model.job import Job
    from .._store.record_files import JournalFile
    from .command_line import CommandLine
    from .context import Setup
    from .due import Due, Timing


def start(line: CommandLine, state_folder: str, timing: Timing | None, journal: JournalFile | None, due: Due) -> int:
    """Return the guard's exit code."""
    job = line.job
    try:
        setup = _setup_of(line)
        job = setup.job
        if job.secret_env:
            setup.environment.update(_secrets_of(job, state_folder))
        reporters = _reporters_of(job, state_folder, due)
        lock, group_lock = setup.locks(timing, due, journal, reporters)
        context = Context(setup=setup, timing=timing, due=due, lock=lock, group_lock=group_lock, reporters=reporters)
        return Launch(context).run()
    except EarlyExit as stop:
        return stop.code
    except (GuardError, OSError) as error:
        if due.is_over:
            return 0  # The job was not to start. The next launch looks again.
        return report_failure(job, state_folder, error, EXIT_CODES[job.guard].cannot_lock, due)


def report_failure(job: Job, state_folder: str, error: Exception, exit_code: int, due: Due) -> int:
    program = f"solo({job.port})" if job.guard == SOLO else CRONLOCK
    reporters = _reporters_of(job, state_folder, due)
    # Cron would mail it once a minute.
    is_repeat = due.is_late and job.is_launched_each_minute and reporters.history.ends_with(due.tick, str(error))
    if not is_repeat or on_terminal():
        say(f"{job.label} did not run: {error}" if job.name else f"{program}: {error}")
    if isinstance(error, RedisTrouble):
        # Another host may well have run the tick on time.
        reporters.report(history.REDIS_DOWN, exit_code, note=str(error), pings=not due.is_late)
    else:
        reporters.report(history.MISSED, exit_code, note=str(error), pings=not is_repeat)
    return exit_code


def _setup_of(line: CommandLine) -> Setup:
    """Each guard loads only its own kind of lock."""
    if line.job.guard == SOLO:
        from .port.lock import SoloSetup

        return SoloSetup(line)
    from .redis.setup import CronlockSetup

    return CronlockSetup(line)


def _secrets_of(job: Job, state_folder: str) -> dict[bytes, bytes]:
    """Without one of them, the job must not start."""
    path = env_path(state_folder, os.geteuid(), job)
    try:
        stored = read_secret_env(path, os.geteuid())
    except OSError as error:
        raise GuardError(f"cannot read its job_env from {path} ({error.strerror}): apply the job again") from error
    for name in job.secret_env:
        if os.fsencode(name) not in stored:
            raise GuardError(f"{path} lacks {printable(name)} of its job_env: apply the job again")
    return {name: stored[name] for name in map(os.fsencode, job.secret_env)}


def _reporters_of(job: Job, state_folder: str, due: Due) -> Reporters:
    # A hand-written line's key may be new each day, and would leave files without end.
    return Reporters(job, state_folder if job.name or job.guard == SOLO else None, due)
