"""The cron daemon: whether it runs, and the variables that move the times at which it starts jobs."""

from __future__ import annotations

import glob
import os
import re
import time
from dataclasses import dataclass, replace

from .._core.schedule import DAY
from .._crontab.dialect import CRONIE, Dialect
from .._crontab.entry import variables_of
from .._guard import zones
from .._guard.base import read_file
from .._guard.process import processes
from .._guard.process.guards import owner_of
from .._guard.process.processes import Process
from . import files

_PID_FILES = ("/run/crond.pid", "/run/cron.pid")
_START_UP_FILES = ("/etc/default/cron*", "/etc/sysconfig/cron*", "/etc/systemd/system/cron*.service.d/*.conf")
_START_UP_VARIABLE = re.compile(r"""^[^#\n]*?\b(TZ|RANDOM_DELAY)=["']?([^\s"']*)""", re.M)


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


def find() -> Daemon:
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
