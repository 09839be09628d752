"""solo's command line."""

from __future__ import annotations

from .base import GuardError
from .flags import Flags

SWITCHES = ("noport", "silent", "verbose", "lock-children", "adopted", "norecord", "help", "version")
VALUES = ("port", "sleep", "timeout", "name", "set", "chdir", "schedule", "zone", "alert-after", "metrics", "was")
USAGE = """\
Usage: solo -port=PORT [FLAG]... COMMAND [ARGUMENT]...
Runs COMMAND unless this user already runs something on that loopback port.

  -port=PORT       the lock; -port=0 or -noport runs without one
  -silent          if the port is busy, exit 0 and say nothing, instead of exit 98
  -verbose         print the address that is bound
  -sleep=SECONDS   wait after taking the lock
  -timeout=SECONDS stop the job and all that it started, and exit 142
  -name=NAME       the job's name; a holder that is not this job is always reported
  -lock-children   keep the lock until the job's last descendant has ended
  -chdir=FOLDER    run the job there
  -alert-after=N   report the holder after N skips in a row
  -metrics=FOLDER  write a Prometheus textfile there
  -norecord        write no syslog line, history or metrics"""


class SoloFlags(Flags):
    def __init__(self, arguments: list[str]) -> None:
        super().__init__(arguments)
        self.unknown = [name for name in self.given if name not in SWITCHES + VALUES]
        self.port = int(self.number("port", "a port from 1 to 65535", whole=True))
        self.sleep = self.number("sleep", "a number of seconds")
        self.timeout = 0.0 if self.auto_timeout else self.number("timeout", "a number of seconds")
        if self.port > 65535:
            raise GuardError(f"-port={self.port} is too high: give a port from 1 to 65535")
        if self.is_on("help") or self.is_on("version"):
            return
        if not self.text("port") and not self.is_on("noport"):
            raise GuardError("no port: give -port=PORT, or -noport to run without a lock")
        if not self.command:
            raise GuardError("no command to run")
