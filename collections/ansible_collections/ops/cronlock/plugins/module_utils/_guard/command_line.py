"""Reads a launch's flags and switches. The two guards differ only in the spelling that their originals have."""

from __future__ import annotations

import os

from .._model.errors import GuardError
from .._model.job import AUTO, CRONLOCK, SOLO
from .._model.options import DASHES, HIGHEST_PORT, OTHER_PORT_FLAG, is_on, job_of, known_flags, split_flags, usage_of
from .._model.record import TYPE_CHECKING
from .._model.text import printable
from .._store.system import say
from .due import asked_of

if TYPE_CHECKING:
    from collections.abc import Collection

    from .._model.job import Guard, Job
    from .._model.options import Flags


INSPECTIONS = ("check", "status", "settings", "prepare")
SOLO_SYNOPSIS = "Usage: solo -port=PORT [FLAG]... COMMAND [ARGUMENT]..."
# Those that say nothing about the job, each with its line of usage.
_SHARED_FLAGS = {"missed": "run the latest tick, unless it has run", "help": "show this", "version": "show the version"}
OWN_FLAGS = {
    SOLO: {
        "noport": "run without a lock",
        f"{OTHER_PORT_FLAG}=PORT": "as -port, and makes an unknown flag an error",
        "silent": "if the port is busy, exit 0 and say nothing, instead of exit 98",
        **_SHARED_FLAGS,
    },
    CRONLOCK: {
        "now": "run by hand: take the lock, but claim no tick",
        "reset": "stop the job that holds the lock, and run nothing",
        "config=FILE": "read the settings there",
        "check": "try to take a lock, and compare clocks with Redis",
        "status": "list the locks under the prefix",
        "settings": "show which Redis would be used",
        "prepare": "begin the record that --catch-up needs, for each KEY",
        "json": "print what those four find for a script",
        **_SHARED_FLAGS,
    },
}
_USAGE = {
    SOLO: f"""{SOLO_SYNOPSIS}
Runs COMMAND unless this user already runs something on that loopback port.

{{flags}}

Exit: the job's own code; 98 busy; 142 timeout.""",
    CRONLOCK: """Usage: cronlock [FLAG]... [--] COMMAND [ARGUMENT]...
       cronlock --check | --status [KEY]... | --prepare KEY... | --help | --version
Runs COMMAND unless another host holds its lock in Redis, or has run this tick.

{flags}

Settings are variables such as CRONLOCK_HOST, CRONLOCK_PORT and CRONLOCK_AUTH.
A flag such as --host=HOST beats /etc/cronlock.conf, which beats the environment.
Exit: the job's own code; 200 not run; 201 error, not run; 202 timeout.""",
}


def usage(guard: Guard) -> str:
    return _USAGE[guard].format(flags=usage_of(guard, OWN_FLAGS[guard]))


class CommandLine:
    """Raises GuardError for one that cannot be obeyed."""

    def __init__(self, guard: Guard, arguments: list[str]) -> None:
        self.flags, self.words = split_flags(arguments)
        actions = ("help", "version", *INSPECTIONS) if guard == CRONLOCK else ("help", "version")
        if any(is_on(self.flags, action) for action in actions if action in INSPECTIONS):
            self.flags, self.words = split_flags(_flags_first(arguments))
        self.action = next((action for action in actions if is_on(self.flags, action)), None)
        self.config = _value_of("config", self.flags.get("config", "")) if guard == CRONLOCK else ""
        # A flag that is also a setting goes the way of the settings, which may come from the config file too.
        self.settings: dict[str, str] = {}
        job_flags = self._without_settings(guard)
        self.job = _checked_job(guard, job_flags)
        if guard == CRONLOCK:
            self.job = self.job.replace(key=self.settings.get("CRONLOCK_KEY", ""))
        elif not self.action:
            self._check_solo()
        self._check_flags_are_known(job_flags)
        # A plain line for the original solo takes nothing from its environment.
        heeds_environment = guard == CRONLOCK or self.job.name or self.job.is_gated
        self.variables = {**os.environ, **self.settings} if heeds_environment else self.settings
        self.asked = asked_of(self.variables)
        self.caller = self.asked.caller

    def _without_settings(self, guard: Guard) -> Flags:
        """Move the flags that are settings to `settings`, and return the others."""
        settings: Collection[str] = ("MISSED",)
        switches = settings
        secrets: Collection[str] = ()
        if guard == CRONLOCK:
            # Imported here, so that solo, which has no config file, starts without it.
            from .._store.settings import DEFAULTS, SECRETS, SWITCHES

            settings, switches, secrets = DEFAULTS, SWITCHES, SECRETS
        others = {}
        for flag, value in self.flags.items():
            setting = flag.upper().replace("-", "_")
            if setting in secrets:
                raise GuardError(f"--{flag} would show in the process list: set CRONLOCK_{setting} in the config file")
            if setting in switches and value is None:
                self.settings[f"CRONLOCK_{setting}"] = "yes"
            elif setting in settings and (flag, value) != ("timeout", AUTO):
                self.settings[f"CRONLOCK_{setting}"] = _value_of(flag, value)
            else:
                others[flag] = value
        return others

    def _check_solo(self) -> None:
        job = self.job
        if job.port > HIGHEST_PORT:
            raise GuardError(f"-port={job.port} is too high: give a port from 1 to {HIGHEST_PORT}")
        if not (self.flags.get("port") or self.flags.get(OTHER_PORT_FLAG) or is_on(self.flags, "noport")):
            raise GuardError("no port: give -port=PORT, or -noport to run without a lock")
        if not self.words:
            raise GuardError("no command to run")
        if job.is_gated and not job.port:
            raise GuardError(
                "-timezone, -catch-up and month ends claim each tick under the lock: give a port from 1 up"
            )
        if job.lock_group and not 0 < job.group_port <= HIGHEST_PORT:
            raise GuardError("-lock-group needs its lock: give -group-port=PORT")

    def _check_flags_are_known(self, flags: Flags) -> None:
        """The original solo passes over a flag that it does not know. In an entry, that could be a newer option."""
        job = self.job
        known = known_flags(job.guard) | {flag.partition("=")[0] for flag in OWN_FLAGS[job.guard]}
        for flag in (DASHES[job.guard] + printable(name) for name in flags if name not in known):
            if job.job_set or job.adopted or (job.guard == SOLO and OTHER_PORT_FLAG in flags):
                raise GuardError(f"this line needs a newer {job.guard}, which knows {flag}: upgrade the guards")
            if job.guard == CRONLOCK:
                raise GuardError(f"unknown flag {flag}: see cronlock --help")
            say(f"solo: ignoring unknown flag {flag}")


def _checked_job(guard: Guard, flags: Flags) -> Job:
    job, mistakes = job_of(guard, flags)
    if mistakes:
        raise GuardError(mistakes[0])
    dashes = DASHES[guard]
    if job.schedule.strip().lower() in ("", "@reboot"):
        if job.timeout == AUTO:
            raise GuardError(f"{dashes}timeout=auto needs a {dashes}schedule with a next run: or give it in seconds")
        if job.is_gated:
            raise GuardError(f"{dashes}timezone and {dashes}catch-up need a {dashes}schedule with a next run")
    if job.rerun_if_lost and not job.catch_up:
        raise GuardError(f"{dashes}rerun-if-lost needs {dashes}catch-up, which says how late a tick may start again")
    return job


def _value_of(flag: str, value: str | None) -> str:
    if value is None:
        raise GuardError(f"--{flag} has no value: write --{flag}=VALUE, with no space")
    return value


def _flags_first(arguments: list[str]) -> list[str]:
    """An inspection runs no command, so its flags may stand anywhere before a `--`."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = [word for word in arguments[:end] if word.startswith("-") and word != "-"]
    keys = [word for word in arguments[:end] if word not in flags]
    return [*flags, "--", *keys, *arguments[end + 1 :]]
