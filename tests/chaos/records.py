"""What a campaign observes. All times are on the machine's boot clock, which no fault touches."""

import math
import time
from dataclasses import dataclass, field

KILLS_GUARD = {"kill_guard", "kill_by_name", "kill_guard_and_watchdog", "vanish"}
KILLS_WATCHDOG = {"kill_watchdog", "kill_guard_and_watchdog", "vanish"}
# Each family of jobs has its own clock, which moves so far in a round. Five minutes lie between chances to catch up.
ROUND_SECONDS = {"frequent": 60, "gated": 300, "daily": 6 * 3600}
LATEST_IN_MINUTE = 4  # The second at which a launch begins, by its own clock.


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def leave_no_guard(faults):
    """Whether they kill both the guard and its watchdog, at once or in turn."""
    return not KILLS_GUARD.isdisjoint(faults) and not KILLS_WATCHDOG.isdisjoint(faults)


@dataclass(frozen=True)
class Job:
    name: str  # No edit changes it: see `title`.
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
    hour: int | None = None  # Of a daily job.
    port: int = 0
    renames: int = 0
    after: str = ""

    @property
    def title(self):
        """Its name in the crontab."""
        return f"{self.name}-{self.renames}" if self.renames else self.name

    @property
    def is_daily(self):
        return self.hour is not None

    @property
    def family(self):
        if self.is_daily:
            return "daily"
        return "gated" if self.is_gated else "frequent"

    def lock_on(self, disk):
        return self.name if self.guard == "cronlock" else f"{self.name}@{disk}"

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
    disk: str = ""  # Its host's.
    day: str = ""  # Of a daily job's tick, in that tick's zone.
    times: tuple = ()  # The hour and the zone by which that is a tick.
    known_ticks: tuple = ()  # The recent ones of the schedules that the job has had on this host.
    is_edited: bool = False  # It has had more than one there.
    is_before_host: bool = False  # The host did not have the job at the tick.
    command: tuple = ()  # If cronctl started it, or may have: with these arguments. It lasts as long as cronctl.
    is_doomed: bool = False  # Its run is to vanish.
    struck: dict = field(default_factory=dict)  # The faults that hit its own processes, each with its time.
    starved_for: float = 0  # If it or Redis was starved: the longest wait for a processor within one lease.

    def __post_init__(self):
        self.disk = self.disk or self.host

    @property
    def is_named(self):
        return bool(self.command)

    @property
    def clock(self):
        return self.tick + self.after_tick

    @property
    def is_fleet(self):
        return self.job.guard == "cronlock"

    @property
    def lock(self):
        return self.job.lock_on(self.disk)

    @property
    def group(self):
        if not self.job.lock_group:
            return ""
        return self.job.lock_group if self.is_fleet else f"{self.job.lock_group}@{self.disk}"

    @property
    def runs(self):
        return [*self.earlier_runs, self.run] if self.run else []

    @property
    def is_in_window(self):
        return self.is_named or self.after_tick <= self.job.catch_up

    def __str__(self):
        return f"launch {self.number} of {self.job.name} on {self.disk}"


@dataclass
class Outage:
    """A time in which Redis could not serve one host, or any."""

    start: float
    end: float = math.inf
    host: str | None = None
    ends_proof: bool = False  # Redis lost data, or cannot tell that it did not.
    is_total: bool = False  # No server was running, from start to end.
    is_afresh: bool = False  # A server started that has no append-only file.


@dataclass
class Wipe:
    """A time in which a disk lost its histories, and had no room for new ones."""

    disk: str
    start: float
    end: float = math.inf


@dataclass
class Pause:
    """Of a fleet job, on every host."""

    name: str
    start: float
    clock: float  # The job's, at the start.
    sure_from: float = math.inf  # When Redis had taken it,
    sure_until: float = math.inf  # and when an operator began to lift it.
    end: float = math.inf
    clock_at_end: float = math.inf


@dataclass
class Reading:
    """A job's ledger, as one host showed it."""

    job: Job
    disk: str
    began: float
    ended: float
    outcomes: dict  # Of each tick.
    clock: float = math.inf
    oldest: int = 0  # Earlier ticks were not asked for.
    has_job_since: float = 0
    filled: tuple = (0, 0)  # The first and last time of a backfill that has just succeeded.

    @property
    def lock(self):
        return self.job.lock_on(self.disk)


@dataclass
class Setback:
    """A step back of Redis's clock, which makes every lease that much longer."""

    at: float
    seconds: float
