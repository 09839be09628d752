"""What a host is made from: the machine's own system, with or without systemd, or Debian 13 with one of its crons."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lab.shown import CHECKOUT


@dataclass(frozen=True)
class System:
    cron_service: str | None  # The name of cron's init script and PAM file. None where there is no daemon.
    cron_greeting: str = "@reboot jobs"  # What the daemon logs once it is ready.
    is_debian_13: bool = True
    replacement: str | None = None  # The package that takes cronie's place at boot.
    has_systemd: bool = False

    def root(self):
        return debian_13_root() if self.is_debian_13 else "/"


SYSTEMS = {
    None: System("cron", is_debian_13=False),
    "systemd": System("cron", is_debian_13=False, has_systemd=True),
    "cronie": System("cronie", cron_greeting="(CRON) INFO (running with"),
    "cron197": System("cron", replacement="cron"),
    "systemd-cron": System(None, replacement="systemd-cron"),
}


def system_named(name):
    if name not in SYSTEMS:
        raise ValueError(f"the lab has no system named {name}: choose from {', '.join(filter(None, SYSTEMS))}")
    return SYSTEMS[name]


@cache
def debian_13_root():
    root = subprocess.check_output([CHECKOUT / ".ci/build-debian-13", "--path"], text=True).strip()
    if not Path(root).is_dir():
        raise FileNotFoundError("the Debian 13 root is not built: run .ci/install-packages")
    return root
