"""The service that starts cron, as the host's init system knows it."""

from __future__ import annotations

import glob
import os
from typing import NamedTuple

from . import users

# Debian's cronie; Red Hat's cronie and Alpine's busybox; Debian's cron and SUSE's cronie.
NAMES = ("cronie", "crond", "cron")
# A package takes its unit away when it is removed, but leaves its init script.
_PACKAGED_UNITS = ("/usr/lib/systemd/system", "/lib/systemd/system")
_LOCAL_UNITS = ("/etc/systemd/system", "/usr/local/lib/systemd/system")


class CronService(NamedTuple):
    name: str
    starts_at_boot: bool


def find_cron_service() -> CronService | None:
    """None if the init system has no service for cron, as in many containers."""
    services = _systemd_services() if os.path.isdir("/run/systemd/system") else _init_script_services()
    enabled = [service for service in services if service.starts_at_boot]
    return next(iter(enabled or services), None)


def _systemd_services() -> list[CronService]:
    names = _names_of_units(_PACKAGED_UNITS + _LOCAL_UNITS) or _names_of_init_scripts()
    return [CronService(name, _is_enabled_in_systemd(name)) for name in names]


def _init_script_services() -> list[CronService]:
    scripts = _names_of_init_scripts()
    still_installed = [name for name in _names_of_units(_PACKAGED_UNITS) if name in scripts]
    return [CronService(name, _is_in_a_runlevel(name)) for name in still_installed or scripts]


def _names_of_units(folders: tuple[str, ...]) -> list[str]:
    """A link to a unit of another name is an alias, which systemd refuses to enable."""
    paths = [os.path.realpath(f"{folder}/{name}.service") for folder in folders for name in NAMES]
    units = {os.path.basename(path) for path in paths if os.path.isfile(path)}
    return [name for name in NAMES if f"{name}.service" in units]


def _names_of_init_scripts() -> list[str]:
    return [name for name in NAMES if os.path.isfile(f"/etc/init.d/{name}")]


def _is_enabled_in_systemd(name: str) -> bool:
    return users.run(["systemctl", "is-enabled", f"{name}.service"]).stdout.strip() == "enabled"


def _is_in_a_runlevel(name: str) -> bool:
    return bool(glob.glob(f"/etc/rc[2-5].d/S[0-9][0-9]{name}") or glob.glob(f"/etc/runlevels/*/{name}"))
