"""What is cronlock's own in a launch: its settings, its locks, and the ways of its original."""

from __future__ import annotations

import os

from ..._core import history
from ..._core.errors import GuardError
from ..._core.job import AUTO, PER_LAUNCH
from ..._core.keys import default_key
from ..._core.record import TYPE_CHECKING
from ..base import given_environment, on_terminal, say
from ..context import Setup
from ..due import CRON
from ..exits import EarlyExit
from ..locks.redis.group_lock import RedisGroupLock
from ..locks.redis.lock import RedisLock
from ..locks.redis.redis_py import load_redis_py
from ..locks.redis.settings import SECRETS, UNNAMED_REDIS, VARIABLES, Settings
from .config_file import ConfigReader, find_config

if TYPE_CHECKING:
    from ..due import Due
    from ..locks.interface import Denied, Lock
    from ..reports.journal_file import JournalFile
    from ..reports.reporters import Reporters
    from ..timing import Timing
    from .command_line import CommandLine


class CronlockSetup(Setup):
    def __init__(self, line: CommandLine) -> None:
        self._settings, self.environment = read_settings(line)
        self._is_by_hand = line.caller != CRON
        self.argv = line.words
        self.job = line.job.replace(
            key=self._settings.text("KEY") or default_key(line.words),
            lease=self._settings.lease,
            timeout=AUTO if line.job.timeout == AUTO else self._settings.timeout,
            verbose=self._settings.verbose,
        )

    def locks(
        self, timing: Timing | None, due: Due, journal: JournalFile | None, reporters: Reporters
    ) -> tuple[Lock, Lock | None]:
        job = self.job
        settings = self._settings
        if not self.argv and not (settings.reset and settings.text("KEY")):
            raise GuardError("no command to run: see cronlock --help")
        if not settings.is_named and not job.is_hand_written:
            raise GuardError(UNNAMED_REDIS)
        own = RedisLock(job, self.argv, settings, timing, due, journal, reporters.history)
        if settings.reset:
            done = own.reset()
            if job.verbose or on_terminal():
                say(f"cronlock: {done}")
            raise EarlyExit(self.exit_codes.not_run)
        return own, RedisGroupLock(job, self.argv, settings, own) if job.lock_group else None

    def explain(self, denied: Denied, was_reported: bool) -> None:
        is_wanted = denied.outcome == history.FAILED or self.job.verbose or self._is_by_hand or on_terminal()
        if is_wanted and not was_reported:
            say(f"{self.job.label} did not run: {denied.reason()}")


def read_settings(line: CommandLine) -> tuple[Settings, dict[bytes, bytes]]:
    """Return the settings, and the job's environment."""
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
