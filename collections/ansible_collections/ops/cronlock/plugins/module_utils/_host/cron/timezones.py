"""The time zones that a job may ask for on this host."""

from __future__ import annotations

import os
from functools import lru_cache

from ..._crontab.table import Row
from ..._model.problems import Problem
from ..._plan.apply.values import folded
from ..._store.zones import ZONE_FOLDER, is_known_zone
from .. import files

# These are no places: copies of the whole tree, one of which counts leap seconds, and files that differ by host.
_NOT_ZONES = ("posix", "right", "localtime", "posixrules", "Factory")


@lru_cache(maxsize=None)
def zone_names() -> dict[str, str]:
    """Returns the zones by their folded form. An old name that the host lacks stands for its current one."""
    names = ["UTC"]  # It needs no file.
    for folder, subfolders, file_names in os.walk(ZONE_FOLDER):
        subfolders[:] = [name for name in subfolders if name not in _NOT_ZONES]
        paths = [os.path.join(folder, name) for name in file_names if name not in _NOT_ZONES]
        names += [os.path.relpath(path, ZONE_FOLDER) for path in paths if is_known_zone(path)]
    renamed = {folded(old): current for old, current in _links().items() if current in names}
    return {**renamed, **{folded(name): name for name in names}}


@lru_cache(maxsize=None)
def _links() -> dict[str, str]:
    """Returns the current name for each other name of a zone. tzdata lists even those that are in tzdata-legacy."""
    links = {}
    for line in (files.text_or_none(f"{ZONE_FOLDER}/tzdata.zi") or "").splitlines():
        fields = line.split()
        if len(fields) == 3 and fields[0] == "L":
            links[fields[2]] = fields[1]
    return links


def why_zone_fails(row: Row) -> Problem | None:
    zone = row.managed_job.own_zone if row.managed_job else ""
    if not zone or is_known_zone(zone):
        return None
    source = "timezone" if row.managed_job and row.managed_job.timezone else "CRON_TZ or cron's own TZ"
    name = zone.lstrip(":")
    current = zone_names().get(folded(name))
    if current is None:
        fix = f"correct {source}, or install tzdata"
    elif name in _links():
        fix = f"set {source} to its current name, {current}, or install tzdata-legacy"
    else:
        fix = f"set {source} to {current}"
    return Problem(f"this host does not know the time zone {zone!r}", fix)
