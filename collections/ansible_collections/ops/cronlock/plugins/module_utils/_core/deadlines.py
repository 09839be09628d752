"""When a launch must stop waiting, and when its job must end. All times are epochs."""

from __future__ import annotations

from .record import TYPE_CHECKING
from .ticks import TIMEOUT_MARGIN, next_tick

if TYPE_CHECKING:
    from .schedule import Schedule
    from .ticks import Zone

GIVE_UP_MARGIN = 5
SHORTEST_TRY = 10


def auto_deadline(schedule: Schedule, now: float, zone: Zone, claims_tick: bool = False) -> int:
    """When `timeout: auto` ends a job, so that it is gone by its next tick.

    A run that claims no tick, and starts too late to end before the next one, has until the one after.
    """
    start = now if claims_tick else now + TIMEOUT_MARGIN + 1
    return next_tick(schedule, start, zone) - TIMEOUT_MARGIN


def give_up_time(coming_tick: float, now: float) -> float:
    """Until when to wait for a lock. A start that was slow, or came by hand just before a tick, still gets a try."""
    return max(coming_tick - GIVE_UP_MARGIN, now + SHORTEST_TRY)
