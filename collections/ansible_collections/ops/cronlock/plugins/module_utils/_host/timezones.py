"""The time zones that a job may ask for on this host."""

from __future__ import annotations

import os

from .._crontab.table import Row
from .._guard.zones import ZONE_FOLDER, is_known_zone
from .._plan.timezones import folded
from .._refusal import Failure
from .memory import once_per_task

# These are no places: copies of the whole tree, one of which counts leap seconds, and files that differ by host.
_NOT_ZONES = ("posix", "right", "localtime", "posixrules", "Factory")


@once_per_task
def zone_names() -> dict[str, str]:
    """By their folded form."""
    names = ["UTC"]  # It needs no file.
    for folder, subfolders, file_names in os.walk(ZONE_FOLDER):
        subfolders[:] = [name for name in subfolders if name not in _NOT_ZONES]
        paths = [os.path.join(folder, name) for name in file_names if name not in _NOT_ZONES]
        names += [os.path.relpath(path, ZONE_FOLDER) for path in paths if is_known_zone(path)]
    return {folded(name): name for name in names}


def why_zone_fails(row: Row) -> Failure | None:
    zone = row.entry.own_zone if row.entry else ""
    if not zone or is_known_zone(zone):
        return None
    source = "timezone" if row.entry and row.entry.timezone else "CRON_TZ or cron's own TZ"
    return Failure(f"this host does not know the time zone {zone!r}: correct {source}, or install tzdata")
