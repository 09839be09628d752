"""Turns a schedule into ticks: the instants at which cron fires, daylight saving included."""

from __future__ import annotations

import os
import time

from .base import TYPE_CHECKING
from .schedule import DAY, MINUTE, Schedule, ScheduleError

if TYPE_CHECKING:
    from collections.abc import Callable

    Zone = Callable[[int], int]  # An instant's offset from UTC, in seconds.

TIMEOUT_MARGIN = 10


def cron_zone(name: str = "") -> Zone:
    """The host's zone, or the named one. A TZ line in a crontab moves the job's clock, never cron's."""
    os.environ.pop("TZ", None)
    if name:
        os.environ["TZ"] = name
    time.tzset()
    return lambda instant: time.localtime(instant).tm_gmtoff


def latest_tick(schedule: Schedule, now: float, zone: Zone) -> int:
    return _nearest(schedule, int(now), -1, zone)


def next_tick(schedule: Schedule, now: float, zone: Zone) -> int:
    return _nearest(schedule, int(now) + 1, 1, zone)


def auto_timeout(schedule: str, zone_name: str = "") -> float:
    """Seconds from now until a job should end, to be gone by its next tick."""
    now, parsed, zone = time.time(), Schedule(schedule), cron_zone(zone_name)
    return next_tick(parsed, now + TIMEOUT_MARGIN + 1, zone) - TIMEOUT_MARGIN - now


def _nearest(schedule: Schedule, start: int, direction: int, zone: Zone) -> int:
    # Around a change of clocks, wall times are out of order by as much as the change.
    disorder = abs(zone(start - DAY) - zone(start + DAY))
    found: list[int] = []
    first_wall = 0
    for wall in schedule.walls(start + zone(start) - direction * disorder, direction):
        if not found:
            first_wall = wall
        elif abs(wall - first_wall) > disorder:
            break
        found += (instant for instant in instants_of(schedule, wall, zone) if (instant - start) * direction >= 0)
    if not found:
        raise ScheduleError("the schedule never fires")
    return min(found, key=lambda instant: abs(instant - start))


def instants_of(schedule: Schedule, wall: int, zone: Zone) -> list[int]:
    """When cron fires for a wall time: once as a rule, but an hour a year happens twice and one never."""
    offsets = {zone(wall - DAY), zone(wall + DAY)}
    instants = sorted(wall - offset for offset in offsets if zone(wall - offset) == offset)
    if not schedule.is_fixed:
        return instants
    if instants:
        return instants[:1]
    # Cron makes up for a skipped fixed time at the moment when the clocks jump.
    return [next(at for at in range(wall - max(offsets), wall + DAY, MINUTE) if zone(at) == max(offsets))]
