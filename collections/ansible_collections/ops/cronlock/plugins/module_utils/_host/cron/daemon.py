"""The cron daemon: whether it runs, the service that starts it, and the variables that move its times."""

from __future__ import annotations

import glob
import os
import re
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._crontab.dialect import CRONIE, Dialect
from ..._crontab.entry import variables_of
from ..._model.schedule import DAY
from ..._store import processes, zones
from ..._store.processes import Process, owner_of
from ..._store.system import read_file
from .. import files, users

_PID_FILES = ("/run/crond.pid", "/run/cron.pid")
_START_UP_FILES = ("/etc/default/cron*", "/etc/sysconfig/cron*", "/etc/systemd/system/cron*.service.d/*.conf")
_START_UP_VARIABLE = re.compile(r"""^[^#\n]*?\b(TZ|RANDOM_DELAY)=["']?([^\s"']*)""", re.M)

# Debian's cronie; Red Hat's cronie and Alpine's busybox; Debian's cron and SUSE's cronie.
SERVICE_NAMES = ("cronie", "crond", "cron")
# A package takes its unit away when it is removed, but leaves its init script.
_PACKAGED_UNITS = ("/usr/lib/systemd/system", "/lib/systemd/system")
_LOCAL_UNITS = ("/etc/systemd/system", "/usr/local/lib/systemd/system")


@dataclass(frozen=True)
class Daemon:
    is_running: bool | None  # None if /proc hides root's processes, and there is no pid file to go by.
    variables: dict[str, str]
    has_seen_variables: bool  # Else they are those that its start-up files set.
    passes_on_path: bool | None = None  # It was started with -P. None if it cannot be seen.

    def applied_to(self, dialect: Dialect) -> Dialect:
        return replace(
            dialect,
            zone=self._own_zone(),
            is_zone_certain=self.has_seen_variables,
            random_delay=self.variables.get("RANDOM_DELAY", "") if dialect.is_a(CRONIE) else "",
        )

    def _own_zone(self) -> str:
        """Empty if it is the host's."""
        if "TZ" not in self.variables:
            return ""
        zone = self.variables["TZ"] or "UTC"
        return "" if keep_same_time(zone, "") else zone


def find_daemon() -> Daemon:
    # The oldest comes first. The others are its children, which start jobs.
    process = next(filter(_is_cron, processes.load(processes.all_pids())), None)
    if process is None:
        can_see_root = os.access("/proc/1/stat", os.R_OK)
        is_running = False if can_see_root else _runs_by_pid_file()
        return Daemon(is_running, _start_up_variables(), has_seen_variables=False)
    passes_on_path = any(re.fullmatch(r"-[a-z]*P[a-z]*", word) for word in process.argv())
    try:
        entries = os.fsdecode(read_file(f"/proc/{process.pid}/environ")).split("\0")
    except OSError:
        return Daemon(True, _start_up_variables(), has_seen_variables=False, passes_on_path=passes_on_path)
    return Daemon(True, dict(variables_of(entries)), has_seen_variables=True, passes_on_path=passes_on_path)


def _is_cron(process: Process) -> bool:
    is_busybox_crond = process.name == "busybox" and process.argv()[1:2] == ["crond"]
    is_named_cron = process.name in ("cron", "crond") or is_busybox_crond
    return is_named_cron and not process.ended and owner_of(process) == 0 and not process.is_in_container()


def _runs_by_pid_file() -> bool | None:
    for path in _PID_FILES:
        pid = (files.text_or_none(path) or "").strip()
        if pid.isdecimal():
            return processes.send(int(pid), 0)
    return None


def _start_up_variables() -> dict[str, str]:
    variables: dict[str, str] = {}
    for pattern in _START_UP_FILES:
        for path in sorted(glob.glob(pattern)):
            if re.fullmatch(r"cron(d|ie)?|.*\.conf", os.path.basename(path)):
                variables.update(_START_UP_VARIABLE.findall(files.text_or_none(path) or ""))
    return variables


def keep_same_time(zone: str, other: str) -> bool:
    """An empty name is the host's zone."""
    return _offsets_in_a_year(zone) == _offsets_in_a_year(other)


def _offsets_in_a_year(zone_name: str) -> list[int]:
    offset_at = zones.cron_zone(zone_name)
    today = int(time.time()) // DAY
    return [offset_at(day * DAY) for day in range(today, today + 366)]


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
    paths = [os.path.realpath(f"{folder}/{name}.service") for folder in folders for name in SERVICE_NAMES]
    units = {os.path.basename(path) for path in paths if os.path.isfile(path)}
    return [name for name in SERVICE_NAMES if f"{name}.service" in units]


def _names_of_init_scripts() -> list[str]:
    return [name for name in SERVICE_NAMES if os.path.isfile(f"/etc/init.d/{name}")]


def _is_enabled_in_systemd(name: str) -> bool:
    return users.run(["systemctl", "is-enabled", f"{name}.service"]).stdout.strip() == "enabled"


def _is_in_a_runlevel(name: str) -> bool:
    return bool(glob.glob(f"/etc/rc[2-5].d/S[0-9][0-9]{name}") or glob.glob(f"/etc/runlevels/*/{name}"))
