"""When cron launches a job whose guard decides what is due.

Every zone is a whole number of quarter hours from every other. So a line that launches at the schedule's minutes in
every quarter of every hour meets each tick, whatever the zones of job and host, and whenever their clocks change.
"""

from __future__ import annotations

from .record import TYPE_CHECKING
from .schedule import MINUTE, Schedule

if TYPE_CHECKING:
    from .job import Job

QUARTER_HOUR = 15
CATCH_UP_MINUTES = 5


class Launches:
    def __init__(self, schedule: Schedule, catches_up: bool) -> None:
        self._step = CATCH_UP_MINUTES if catches_up else QUARTER_HOUR
        self._minutes = {minute % self._step for minute in schedule.minutes}
        # A time that daylight saving skips is due when the clocks jump. A second time of day could follow before the
        # next launch, and would take its place.
        if schedule.is_fixed and len(schedule.times_of_day()) > 1:
            self._minutes.add(0)

    def fields(self) -> str:
        """The five fields of the job's line."""
        if len(self._minutes) == self._step:
            return "* * * * *"
        return ",".join(f"{minute}-59/{self._step}" for minute in sorted(self._minutes)) + " * * * *"

    def is_first_for(self, tick: int, now: float) -> bool:
        """Whether a launch at `now` is the first that cron makes from that tick on."""
        this_launch = self._latest(int(now))
        return self._latest(this_launch - 1) < tick <= this_launch

    def _latest(self, instant: int) -> int:
        minute = instant // MINUTE
        while minute % self._step not in self._minutes:
            minute -= 1
        return minute * MINUTE


def fields_of(job: Job) -> str:
    """When cron is to launch the job."""
    if not job.is_gated:
        return job.schedule
    return Launches(Schedule(job.schedule), catches_up=bool(job.catch_up)).fields()
