"""A schedule's ticks, daylight saving included, the deadlines that they set, and cron's launches for them."""

from __future__ import annotations

from .record import TYPE_CHECKING
from .schedule import BACKWARDS, DAY, FORWARDS, HOUR, MINUTE, Schedule, ScheduleError, is_at_or_past

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from .job import Job

    Zone = Callable[[int], int]  # An instant's offset from UTC, in seconds.

TIMEOUT_MARGIN = 10
MISSED_AFTER = 120  # So long after a tick, cron may yet start it.

GIVE_UP_MARGIN = 5
SHORTEST_TRY = 10

QUARTER_HOUR = 15
CATCH_UP_MINUTES = 5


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


def auto_deadline(schedule: Schedule, now: float, zone: Zone, claims_tick: bool = False) -> int:
    """When `timeout: auto` ends a job, so that it is gone by its next tick.

    A run that claims no tick, and starts too late to end before the next one, has until the one after.
    """
    start = now if claims_tick else now + TIMEOUT_MARGIN + 1
    return next_tick(schedule, start, zone) - TIMEOUT_MARGIN


def give_up_time(coming_tick: float, now: float) -> float:
    """Until when to wait for a lock. A start that was slow, or came by hand just before a tick, still gets a try."""
    return max(coming_tick - GIVE_UP_MARGIN, now + SHORTEST_TRY)


class Launches:
    """When cron starts the guard of a gated job."""

    def __init__(self, job: Job, schedule: Schedule) -> None:
        self._job = job
        self._schedule = schedule
        self._step = CATCH_UP_MINUTES if job.catch_up else QUARTER_HOUR
        if job.is_launched_each_minute:
            self._step = 1
        self._minutes = {minute % self._step for minute in schedule.minutes}
        # A time that daylight saving skips is due when the clocks jump. A second time of day could follow before the
        # next launch, and would take its place.
        if schedule.is_fixed and len(schedule.times_of_day()) > 1:
            self._minutes.add(0)

    def fields(self, more_hours: Collection[int] = ()) -> str:
        """The five fields of the job's line."""
        if self._job.is_launched_each_minute:
            return f"* {_field_of_hours(self.hours().union(more_hours))} * * *"
        if len(self._minutes) == self._step:
            return "* * * * *"
        return ",".join(f"{minute}-59/{self._step}" for minute in sorted(self._minutes)) + " * * * *"

    def hours(self) -> set[int]:
        """Those in which a tick can start or turn out to be missed, on a day when the clocks go forward too."""
        reach = int(self._job.late_window) + MISSED_AFTER + MINUTE + HOUR
        if self._job.timezone or reach >= DAY:  # The host's zone may be any, and may change.
            return set(range(24))
        spans = (range(start // HOUR, (start + reach) // HOUR + 1) for start in self._schedule.times_of_day())
        return {hour % 24 for span in spans for hour in span}

    def is_first_for(self, tick: int, now: float) -> bool:
        """Whether a launch at `now` is the first that cron makes from that tick on."""
        this_launch = self._latest(int(now))
        return self._latest(this_launch - 1) < tick <= this_launch

    def _latest(self, instant: int) -> int:
        minute = instant // MINUTE
        while minute % self._step not in self._minutes:
            minute -= 1
        return minute * MINUTE


def _field_of_hours(hours: set[int]) -> str:
    firsts = sorted(hour for hour in hours if hour - 1 not in hours)
    lasts = sorted(hour for hour in hours if hour + 1 not in hours)
    return "*" if len(hours) == 24 else ",".join(f"{first}-{last}" for first, last in zip(firsts, lasts))


def fields_of(job: Job, more_hours: Collection[int] = ()) -> str:
    """When cron is to launch the job. A line that keeps to some hours has `more_hours` too."""
    if not job.is_gated:
        return job.schedule
    return Launches(job, Schedule(job.schedule)).fields(more_hours)
