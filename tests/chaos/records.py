"""What a campaign observes. All times are on the machine's boot clock, which no fault touches."""

import math
import time
from dataclasses import dataclass, field


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@dataclass(frozen=True)
class Job:
    name: str
    guard: str
    user: str
    lease_ticks: int = 1
    traits: tuple = ()


@dataclass
class Run:
    """What the job logged."""

    start: float
    end: float | None = None
    found_lock_taken: bool = False
    told_tick: int = 0
    fence: int = 0
    pid: int = 0
    watchdog_pid: int = 0


@dataclass(eq=False)
class Launch:
    """One start of one entry on one host."""

    number: int
    job: Job
    host: str
    tick: int  # The minute on the clock that the campaign gave this launch.
    due: float  # When a punctual host would have started it.
    began: float
    seconds: float = 0  # How long its job is to run.
    gone: float = math.inf  # When the last of its processes ended.
    status: int | None = None
    output: str = ""
    run: Run | None = None
    struck: dict = field(default_factory=dict)  # The faults that hit its own processes, each with its time.

    @property
    def is_fleet(self):
        return self.job.guard == "cronlock"

    @property
    def lock(self):
        return self.job.name if self.is_fleet else f"{self.job.name}@{self.host}"

    def __str__(self):
        return f"launch {self.number} of {self.job.name} on {self.host}"


@dataclass
class Outage:
    """A time in which Redis could not serve one host, or any."""

    start: float
    end: float = math.inf
    host: str | None = None
