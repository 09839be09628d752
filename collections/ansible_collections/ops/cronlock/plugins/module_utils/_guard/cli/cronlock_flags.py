"""cronlock's command line."""

from __future__ import annotations

from ..._core.errors import GuardError
from ..._core.flags import is_on, known_flags, split_flags, usage_of
from ..._core.job import AUTO, CRONLOCK
from ..._core.text import printable
from ..locks.redis.settings import DEFAULTS, SECRETS, SWITCHES
from .arguments import checked_job

INSPECTIONS = ("check", "status", "settings", "prepare")
ACTIONS = ("help", "version", *INSPECTIONS)
OWN_FLAGS = (*ACTIONS, "json", "config")
_EXPLAINED = {
    "now": "run by hand: take the lock, but claim no tick",
    "missed": "run the latest tick, unless it has run",
    "reset": "stop the job that holds the lock, and run nothing",
    "config=FILE": "read the settings there",
    "check": "try to take a lock, and compare clocks with Redis",
    "status": "list the locks under the prefix; --json for scripts",
    "prepare": "begin the proof that --catch-up needs, for each KEY",
}


def usage() -> str:
    return f"""\
Usage: cronlock [FLAG]... [--] COMMAND [ARGUMENT]...
       cronlock --check | --status [KEY]... | --prepare KEY... | --help | --version
Runs COMMAND unless another host holds its lock in Redis, or has run this tick.

{usage_of(CRONLOCK, _EXPLAINED)}

Settings are variables such as CRONLOCK_HOST, CRONLOCK_PORT and CRONLOCK_AUTH.
A flag such as --host=HOST beats /etc/cronlock.conf, which beats the environment.
Exit: the job's own code; 200 not run; 201 error, not run; 202 timeout."""


class CommandLine:
    def __init__(self, arguments: list[str]) -> None:
        flags, self.words = split_flags(arguments)
        if any(is_on(flags, action) for action in INSPECTIONS):
            flags, self.words = split_flags(_flags_first(arguments))
        self.action = next((action for action in ACTIONS if is_on(flags, action)), None)
        self.wants_json = is_on(flags, "json")
        self.config = _value_of("config", flags.get("config", ""))
        # A flag that is also a setting goes the way of the settings, which may come from the config file too.
        self.settings: dict[str, str] = {}
        job_flags = {}
        for flag, value in flags.items():
            setting = flag.upper().replace("-", "_")
            if setting in SECRETS:
                raise GuardError(f"--{flag} would show in the process list: set CRONLOCK_{setting} in the config file")
            if setting in SWITCHES and value is None:
                self.settings[f"CRONLOCK_{setting}"] = "yes"
            elif setting in DEFAULTS and (flag, value) != ("timeout", AUTO):
                self.settings[f"CRONLOCK_{setting}"] = _value_of(flag, value)
            elif flag in known_flags(CRONLOCK):
                job_flags[flag] = value
            elif flag not in OWN_FLAGS:
                raise GuardError(f"unknown flag --{printable(flag)}: see cronlock --help")
        self.job = checked_job(CRONLOCK, job_flags).replace(key=self.settings.get("CRONLOCK_KEY", ""))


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
