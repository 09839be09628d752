"""cronlock's command line."""

from __future__ import annotations

from .base import GuardError, printable
from .flags import Flags
from .settings import DEFAULTS, SECRETS, SWITCHES

ACTIONS = ("help", "version", "check", "status", "settings")
OWN_FLAGS = (
    *ACTIONS,
    *("json", "config", "schedule", "zone", "name", "set", "chdir", "lock-children", "alert-after", "metrics"),
    *("pinned", "adopted", "was", "norecord"),
)
USAGE = """\
Usage: cronlock [FLAG]... [--] COMMAND [ARGUMENT]...
       cronlock --check | --status [KEY]... | --help | --version
Runs COMMAND unless another host holds its lock in Redis, or has run this tick.

  --key=KEY          the lock; by default a hash of the command
  --schedule=FIELDS  the job's cron schedule: each scheduled time then runs once
  --lease=SECONDS    how long the lock outlives a host that falls silent
  --timeout=SECONDS  stop the job and all that it started, and exit 202
  --now              run by hand: take the lock, but claim no tick
  --reset            stop the job that holds the lock, and run nothing
  --name=NAME        the job's name in records and messages
  --check            try to take a lock, and compare clocks with Redis
  --status           list the locks under the prefix; --json for scripts

Settings are variables such as CRONLOCK_HOST, CRONLOCK_PORT and CRONLOCK_AUTH.
A flag such as --host=HOST beats /etc/cronlock.conf, which beats the environment.
Exit: the job's own code; 200 not run; 201 error, not run; 202 timeout."""


class CronlockFlags(Flags):
    dashes = "--"

    def __init__(self, arguments: list[str]) -> None:
        super().__init__(arguments)
        self.action = next((action for action in ACTIONS if self.is_on(action)), "")
        self.variables: dict[str, str] = {}
        for flag, value in self.given.items():
            name = flag.upper().replace("-", "_")
            if name in SECRETS:
                raise GuardError(f"--{flag} would show in the process list: set CRONLOCK_{name} in the config file")
            if name in DEFAULTS and not (name == "TIMEOUT" and self.auto_timeout):
                self.variables[f"CRONLOCK_{name}"] = "yes" if value is None and name in SWITCHES else self.text(flag)
            elif name not in DEFAULTS and flag not in OWN_FLAGS:
                raise GuardError(f"unknown flag --{printable(flag)}: see cronlock --help")
