"""Turns a schedule into ticks: the instants at which cron fires, daylight saving included."""

from __future__ import annotations

from .record import TYPE_CHECKING
from .schedule import BACKWARDS, DAY, FORWARDS, MINUTE, Schedule, ScheduleError, is_at_or_past

if TYPE_CHECKING:
    from collections.abc import Callable

    Zone = Callable[[int], int]  # An instant's offset from UTC, in seconds.

TIMEOUT_MARGIN = 10


def latest_tick(schedule: Schedule, now: float, zone: Zone) -> int:
    """At or before `now`."""
    return _nearest(schedule, int(now), BACKWARDS, zone)


def next_tick(schedule: Schedule, now: float, zone: Zone) -> int:
    """After `now`."""
    return _nearest(schedule, int(now) + 1, FORWARDS, zone)


def _nearest(schedule: Schedule, start: int, direction: int, zone: Zone) -> int:
    # Around a change of clocks, the order of wall times and that of their ticks differ by as much as the change.
    # So the search begins that much early, and goes on for that long after its first find.
    clock_change = abs(zone(start - DAY) - zone(start + DAY))
    start_wall = start + zone(start) - direction * clock_change
    found: list[int] = []
    wall_of_first_find = start_wall
    for wall in schedule.walls(start_wall, direction):
        if not found:
            wall_of_first_find = wall
        elif abs(wall - wall_of_first_find) > clock_change:
            break
        found += [tick for tick in instants_of(schedule, wall, zone) if is_at_or_past(tick, start, direction)]
    if not found:
        raise ScheduleError("the schedule never fires")
    return min(found, key=lambda tick: abs(tick - start))


def instants_of(schedule: Schedule, wall: int, zone: Zone) -> list[int]:
    """When cron fires for a wall time: once as a rule, but an hour a year happens twice and one never."""
    offsets = {zone(wall - DAY), zone(wall + DAY)}
    instants = sorted(wall - offset for offset in offsets if zone(wall - offset) == offset)
    if not schedule.is_fixed:
        return instants
    if instants:
        return instants[:1]
    # Cron makes up for a skipped fixed time at the moment when the clocks jump.
    return [_jump_over(wall, max(offsets), zone)]


def _jump_over(wall: int, offset_after: int, zone: Zone) -> int:
    """The instant at which the clocks go forward, past a wall time that they never show."""
    instant = wall - offset_after
    while zone(instant) != offset_after:
        instant += MINUTE
    return instant
