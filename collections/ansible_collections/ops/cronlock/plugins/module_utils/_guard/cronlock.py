"""The cronlock program: runs a command unless another host holds its lock in Redis, or has run this tick."""

from __future__ import annotations

import os

from . import history, scripts
from .base import VERSION, GuardError, given_environment, on_terminal, printable, restore_interrupt, say
from .config_file import ConfigExit, ConfigReader, find_config
from .cronlock_flags import USAGE, CronlockFlags
from .fleet_run import EXIT_ERROR, EXIT_NOT_RUN, FleetRun, Turn, describe_holder
from .job import Job
from .keys import default_key
from .lease import Lease
from .recorder import Recorder
from .redis_nodes import RedisTrouble
from .redis_py import load_redis_py
from .settings import SECRETS, UNNAMED_REDIS, VARIABLES, Settings


def main(arguments: list[str], state_folder: str) -> int:
    restore_interrupt()
    recorder = None
    try:
        flags = CronlockFlags(arguments)
        if flags.action in ("help", "version"):
            say(USAGE if flags.action == "help" else f"cronlock (ops.cronlock) {VERSION}", 1)
            return 0
        if flags.action:
            from .inspection import inspect  # No job needs it.

            inspect(flags.action, _configure(flags)[0], flags.command, flags.is_on("json"))
            return 0
        recorder = _recorder(flags, flags.text("key"), state_folder)
        turn = Turn(flags)  # First, as a slow start must not slide into the next tick.
        settings, environment = _configure(flags)
        key = settings.text("KEY") or default_key(flags.command)
        recorder = _recorder(flags, key, state_folder)
        if not flags.command and not (settings.reset and settings.text("KEY")):
            raise GuardError("no command to run: see cronlock --help")
        if not settings.is_named and not flags.is_hand_written:
            raise GuardError(UNNAMED_REDIS)
        if settings.reset:
            return _reset(settings, key, turn)
        return FleetRun(flags, settings, key, turn, recorder).run(Job("cronlock", flags.command, environment, flags))
    except ConfigExit as stop:
        return stop.code
    except (GuardError, OSError) as error:
        say(f"{recorder.label} did not run: {error}" if recorder and flags.name else f"cronlock: {error}")
        if recorder:
            recorder.record(history.REDIS_DOWN if isinstance(error, RedisTrouble) else history.FAILED, EXIT_ERROR)
        return EXIT_ERROR


def _recorder(flags: CronlockFlags, key: str, state_folder: str) -> Recorder:
    # A hand-written line's key may be new each day, and would leave files without end.
    return Recorder("cronlock", flags, key, state_folder if flags.name else "")


def _configure(flags: CronlockFlags) -> tuple[Settings, dict[bytes, bytes]]:
    """The settings, and the job's environment."""
    environment = given_environment()
    variables = {name: os.environ.get(name, "") for name in VARIABLES}
    path = find_config(flags.text("config") or os.environ.get("CRONLOCK_CONFIG", ""))
    reader = ConfigReader(path, VARIABLES, environment, flags.command) if path else None
    load_redis_py()
    if reader:
        variables, environment = reader.result()
    for name in SECRETS:
        environment.pop(f"CRONLOCK_{name}".encode(), None)
    return Settings({**variables, **flags.variables}), environment


def _reset(settings: Settings, key: str, turn: Turn) -> int:
    answer = Lease(settings, key, None, "", "").run_script(scripts.RESET, turn.deadline())
    if settings.verbose or on_terminal():
        done = f"will be free within 10 s. Stopping {describe_holder(answer)}" if answer["holder"] else "is free"
        say(f"cronlock: {printable(settings.prefix + key)} {done}")
    return EXIT_NOT_RUN
