"""Where a launch stands in its job's schedule. It is read first, as a slow start must not slide into the next tick."""

from __future__ import annotations

import time

from .._core.deadlines import GIVE_UP_MARGIN, auto_deadline, give_up_time
from .._core.launches import Launches
from .._core.record import TYPE_CHECKING
from .._core.schedule import MINUTE, REBOOT, Schedule
from .._core.ticks import latest_tick, next_tick
from .base import NEVER, clock
from .zones import checked_zone

if TYPE_CHECKING:
    from .._core.history import Launch
    from .._core.job import Job


def timing_of(job: Job) -> Timing | None:
    """None for a job that has no ticks."""
    text = " ".join(job.schedule.lower().split())
    if text in ("", REBOOT):
        return None
    return Timing(Schedule(text), job.own_zone)


def give_up_at(timing: Timing | None) -> float:
    """On `clock`: until when to wait for a lock."""
    if timing is None:
        return NEVER
    return give_up_time(timing.on_clock(timing.next_tick), clock())


class Timing:
    def __init__(self, schedule: Schedule, zone_name: str) -> None:
        self.launched = time.time()
        self._launched_on_clock = clock()
        self._schedule = schedule
        self._zone = checked_zone(zone_name)
        self.tick = latest_tick(schedule, self.launched, self._zone)
        self.next_tick = next_tick(schedule, self.launched, self._zone)

    def on_clock(self, epoch: float) -> float:
        return self._launched_on_clock + epoch - self.launched

    def auto_timeout_at(self, claims_tick: bool) -> float:
        return self.on_clock(auto_deadline(self._schedule, self.launched, self._zone, claims_tick))

    def is_first_launch(self, catches_up: bool) -> bool:
        """For a gated job: whether this launch is on time for its tick."""
        return Launches(self._schedule, catches_up).is_first_for(self.tick, self.launched)

    def last_start_at(self, latest_delay: float) -> float:
        """On `clock`: so long after the tick, but in time to leave the lock to the next one."""
        return self.on_clock(min(self.tick + latest_delay, self.next_tick - GIVE_UP_MARGIN))

    def repeats(self, earlier: Launch) -> bool:
        """Whether cron has started the job in two minutes that are one tick to us, so that we disagree on the time."""
        if self._zone(self.tick - 1) != self._zone(int(self.launched)):
            return False  # Some crons start a job again when daylight saving begins or ends.
        return earlier.tick == self.tick and earlier.at // MINUTE < self.launched // MINUTE
