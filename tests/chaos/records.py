"""What a campaign observes. All times are on the machine's boot clock, which no fault touches."""

import math
import time
from dataclasses import dataclass, field

KILLS_GUARD = {"kill_guard", "kill_by_name", "kill_guard_and_watchdog"}
KILLS_WATCHDOG = {"kill_watchdog", "kill_guard_and_watchdog"}


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def leave_no_guard(faults):
    """Whether they kill both the guard and its watchdog, at once or in turn."""
    return not KILLS_GUARD.isdisjoint(faults) and not KILLS_WATCHDOG.isdisjoint(faults)


@dataclass(frozen=True)
class Job:
    name: str
    guard: str
    user: str
    lease_ticks: int = 1
    traits: tuple = ()
    every_minutes: int = 1
    timezone: str = ""
    catch_up: int = 0
    retries: int = 0
    rerun_if_lost: bool = False
    lock_group: str = ""

    @property
    def is_gated(self):
        return bool(self.timezone or self.catch_up)


@dataclass
class Run:
    """What one attempt of the job logged."""

    start: float
    end: float | None = None
    found_lock_taken: bool = False
    told_tick: int = 0
    fence: int = 0
    pid: int = 0
    watchdog_pid: int = 0
    found_group_taken: bool = False
    attempt: int = 1
    has_failed: bool = False


@dataclass(eq=False)
class Launch:
    """One start of one entry on one host."""

    number: int
    job: Job
    host: str
    tick: int  # The job's latest, by the clock that the campaign gave this launch.
    due: float  # When a punctual host would have started it.
    began: float
    seconds: float = 0  # How long its job is to run.
    gone: float = math.inf  # When the last of its processes ended.
    status: int | None = None
    output: str = ""
    run: Run | None = None  # The latest attempt.
    earlier_runs: tuple = ()
    after_tick: int = 0  # By that clock, in seconds of whole minutes.
    has_wrong_clock: bool = False
    struck: dict = field(default_factory=dict)  # The faults that hit its own processes, each with its time.
    starved_for: float = 0  # If it or Redis was starved: the longest wait for a processor within one lease.

    @property
    def is_fleet(self):
        return self.job.guard == "cronlock"

    @property
    def lock(self):
        return self.job.name if self.is_fleet else f"{self.job.name}@{self.host}"

    @property
    def group(self):
        if not self.job.lock_group:
            return ""
        return self.job.lock_group if self.is_fleet else f"{self.job.lock_group}@{self.host}"

    @property
    def runs(self):
        return [*self.earlier_runs, self.run] if self.run else []

    @property
    def is_in_window(self):
        return self.after_tick <= self.job.catch_up

    def __str__(self):
        return f"launch {self.number} of {self.job.name} on {self.host}"


@dataclass
class Outage:
    """A time in which Redis could not serve one host, or any."""

    start: float
    end: float = math.inf
    host: str | None = None
    ends_proof: bool = False  # Redis lost data, or cannot tell that it did not.
    is_total: bool = False  # No server was running, from start to end.


@dataclass
class Setback:
    """A step back of Redis's clock, which makes every lease that much longer."""

    at: float
    seconds: float
