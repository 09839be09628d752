"""What cronlock does once it needs its settings and Redis."""

from __future__ import annotations

import os

from ..._core import history
from ..._core.errors import GuardError
from ..._core.job import AUTO, PER_LAUNCH
from ..._core.keys import default_key
from ..._core.record import TYPE_CHECKING
from ..base import given_environment, on_terminal, say
from ..due import BY_HAND, CRON, Due
from ..launch import Context, Habits, Launch
from ..locks.redis.lock import RedisLock
from ..locks.redis.redis_py import load_redis_py
from ..locks.redis.settings import SECRETS, UNNAMED_REDIS, VARIABLES, Settings
from ..locks.redis.trouble import RedisTrouble
from ..reports.reporters import Reporters
from .config_file import ConfigExit, ConfigReader, find_config
from .cronlock_exits import EXIT_ERROR, EXIT_NOT_RUN, EXIT_TIMEOUT

if TYPE_CHECKING:
    from ..._core.job import Job
    from ..locks.interface import Denied, Lock
    from ..reports.journal_file import JournalFile
    from ..timing import Timing
    from .cronlock_flags import CommandLine


class CronlockHabits(Habits):
    timeout_code = EXIT_TIMEOUT
    not_run_code = EXIT_NOT_RUN

    def __init__(self, job: Job, is_by_hand: bool) -> None:
        self._job = job
        self._is_by_hand = is_by_hand

    def explain(self, denied: Denied, was_reported: bool) -> None:
        is_wanted = denied.outcome == history.FAILED or self._job.verbose or self._is_by_hand or on_terminal()
        if is_wanted and not was_reported:
            say(f"{self._job.label} did not run: {denied.reason()}")


def run_inspection(line: CommandLine, action: str) -> int:
    from .inspection import inspect  # No job needs it.

    try:
        inspect(action, _configure(line)[0], line.words, line.wants_json)
    except ConfigExit as stop:
        return stop.code
    return 0


def launch(line: CommandLine, state_folder: str, timing: Timing | None, journal: JournalFile | None, due: Due) -> int:
    job = line.job
    reporters = reporters_of(job, state_folder)
    try:
        settings, environment = _configure(line)
        job = _with_settings(job, settings, line.words)
        caller = due.caller
        launched = history.Launch(at=int(timing.launched), tick=timing.tick) if timing and caller != BY_HAND else None
        reporters = reporters_of(job, state_folder, launched)
        _check(job, settings, line.words)
        lock = RedisLock(job, line.words, settings, timing, due, journal, reporters.history)
        if settings.reset:
            return _reset(job, lock)
        context = Context(
            job=job,
            argv=line.words,
            environment=environment,
            timing=timing,
            due=due,
            lock=lock,
            group_lock=_group_lock(job, line.words, settings, lock),
            reporters=reporters,
            habits=CronlockHabits(job, is_by_hand=caller != CRON),
        )
        return Launch(context).run()
    except ConfigExit as stop:
        return stop.code
    except (GuardError, OSError) as error:
        return report_failure(job, reporters, error)


def reporters_of(job: Job, state_folder: str, launched: history.Launch | None = None) -> Reporters:
    # A hand-written line's key may be new each day, and would leave files without end.
    return Reporters(job, state_folder if job.name else None, launched)


def report_failure(job: Job, reporters: Reporters, error: Exception) -> int:
    say(f"{job.label} did not run: {error}" if job.name else f"cronlock: {error}")
    reporters.report(history.REDIS_DOWN if isinstance(error, RedisTrouble) else history.FAILED, EXIT_ERROR)
    return EXIT_ERROR


def _group_lock(job: Job, command: list[str], settings: Settings, member: RedisLock) -> Lock | None:
    if not job.lock_group:
        return None
    from ..locks.redis.group_lock import RedisGroupLock  # Few jobs need it.

    return RedisGroupLock(job, command, settings, member)


def _configure(line: CommandLine) -> tuple[Settings, dict[bytes, bytes]]:
    """The settings, and the job's environment."""
    environment = given_environment()
    variables = {name: os.environ.get(name, "") for name in VARIABLES}
    path = find_config(line.config or os.environ.get("CRONLOCK_CONFIG", ""))
    reader = ConfigReader(path, VARIABLES, environment, line.words) if path else None
    load_redis_py()
    if reader:
        variables, environment = reader.result()
    variables.update((name, os.environ.get(name, "")) for name in PER_LAUNCH)
    for name in SECRETS:
        environment.pop(f"CRONLOCK_{name}".encode(), None)
    return Settings({**variables, **line.settings}), environment


def _with_settings(job: Job, settings: Settings, command: list[str]) -> Job:
    return job.replace(
        key=settings.text("KEY") or default_key(command),
        lease=settings.lease,
        timeout=AUTO if job.timeout == AUTO else settings.timeout,
        verbose=settings.verbose,
    )


def _check(job: Job, settings: Settings, command: list[str]) -> None:
    if not command and not (settings.reset and settings.text("KEY")):
        raise GuardError("no command to run: see cronlock --help")
    if not settings.is_named and not job.is_hand_written:
        raise GuardError(UNNAMED_REDIS)


def _reset(job: Job, lock: RedisLock) -> int:
    done = lock.reset()
    if job.verbose or on_terminal():
        say(f"cronlock: {done}")
    return EXIT_NOT_RUN
