"""The jobs that every host carries, and the clocks that they are launched on."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from chaos.records import ROUND_SECONDS, Job, now

ORIGIN = 1_900_000_800  # Midnight in UTC, and later than any time that the real clock gives a file.
FAR_ZONE = "Asia/Kathmandu"
# A tick in every fourth round, and a window of three launches.
CATCHING_UP = {"every_minutes": 20, "catch_up": 14 * 60}
# A daily job's ticks fall on rounds at each of these hours, in each of these zones.
HOURS = (0, 6, 12, 18)
ZONES = ("UTC", "Asia/Dhaka", "America/Regina")
HALF_A_DAY = 13 * 3600

FAMILIES = {
    # A lease of one tick is what a per-minute job gets. A longer one outlasts the wait after Redis restarts.
    "frequent": (
        Job("plain", "cronlock", "root"),
        Job("unprivileged", "cronlock", "alice"),
        Job("stubborn", "cronlock", "alice", traits=("ignores_term",)),
        Job("straying", "cronlock", "root", traits=("leaves_group",)),
        Job("unruly", "cronlock", "alice", traits=("ignores_term", "leaves_group")),
        Job("patient", "cronlock", "root", lease_ticks=4),
        Job("patient-stubborn", "cronlock", "alice", lease_ticks=4, traits=("ignores_term",)),
        Job("local", "solo", "root"),
        Job("local-unruly", "solo", "alice", traits=("ignores_term", "leaves_group")),
    ),
    "gated": (
        Job("billing", "cronlock", "alice", timezone=FAR_ZONE, **CATCHING_UP),
        Job("dump", "cronlock", "alice", rerun_if_lost=True, lock_group="database", **CATCHING_UP),
        Job("vacuum", "cronlock", "root", retries=2, lock_group="database", **CATCHING_UP),
        Job("digest", "cronlock", "root", every_minutes=30, timezone=FAR_ZONE),
        Job("upload", "cronlock", "alice", after="vacuum", **CATCHING_UP),
        Job("ship", "solo", "root", after="trim", **CATCHING_UP),
        Job("archive", "solo", "alice", rerun_if_lost=True, lock_group="disk", **CATCHING_UP),
        Job("trim", "solo", "root", retries=2, lock_group="disk", **CATCHING_UP),
        Job("rotate", "solo", "root", every_minutes=30, timezone=FAR_ZONE),
    ),
    # These are the ones that are edited.
    "daily": (
        Job("invoice", "cronlock", "root", hour=6, catch_up=HALF_A_DAY),
        Job("export", "cronlock", "alice", hour=0, catch_up=HALF_A_DAY, rerun_if_lost=True, timezone="UTC"),
        Job("summary", "cronlock", "alice", hour=12),
        Job("backup", "solo", "alice", hour=6, catch_up=HALF_A_DAY, rerun_if_lost=True),
        Job("prune", "solo", "root", hour=18, timezone="UTC"),
    ),
}
JOBS = tuple(job for family in FAMILIES.values() for job in family)


def families_of(jobs):
    families = defaultdict(list)
    for job in jobs:
        families[job.family].append(job)
    return families


def options_of(job, tick_seconds):
    """As cron_guarded takes them."""
    options = {
        "name": job.title,
        "guard": job.guard,
        "user": job.user,
        "schedule": f"*/{job.every_minutes} * * * *" if job.is_gated else "* * * * *",
        "job": " ".join(("LD_PRELOAD= exec sh /shared/job.sh", job.name, *job.traits)),
    }
    for name in ("timezone", "catch_up", "retries", "rerun_if_lost", "lock_group", "port", "after"):
        if getattr(job, name):
            options[name] = getattr(job, name)
    if job.is_daily:
        options["schedule"] = f"0 {job.hour} * * *"
    if job.retries:
        options["retry_delay"] = 1
    if job.guard == "cronlock":
        options["lease"] = job.lease_ticks * tick_seconds
    if job.renames:
        options["replaces"] = [replace(job, renames=earlier).title for earlier in reversed(range(job.renames))]
    if job.renames and job.guard == "cronlock":
        options["key"] = job.name
    return options


def clock_of(family, round_number):
    return ORIGIN + round_number * ROUND_SECONDS[family]


class Calendar:
    """The time for all but cron's launches: between the last round and the next."""

    def __init__(self):
        self.begin_round(-1)

    def begin_round(self, number):
        self._round = number, now()

    def present(self, family):
        number, began = self._round
        half = ROUND_SECONDS[family] / 2
        return clock_of(family, number) + half + min(now() - began, half / 2)


@dataclass(frozen=True)
class Era:
    """A time in which a host had a job in one way. It lasts until the next begins."""

    since: float
    job: Job
    hosts_zone: str

    @property
    def times(self):
        return self.job.hour, self.job.timezone or self.hosts_zone

    def local(self, clock):
        return datetime.fromtimestamp(clock, ZoneInfo(self.job.timezone or self.hosts_zone))

    def latest_tick(self, clock):
        """Worked out here, so as not to trust the guards' own reading of schedules."""
        local = self.local(clock)
        if self.job.is_daily:
            return clock - (local.hour - self.job.hour) % 24 * 3600
        return clock - local.minute % self.job.every_minutes * 60


def latest_tick(eras, clock):
    """The last tick that cron came by, and its era. If there was none, the one from before the host had the job."""
    until = clock
    for era in reversed(eras):
        if era.latest_tick(until) >= era.since:
            return era.latest_tick(until), era
        until = min(until, int(era.since - (era.since - ORIGIN) % ROUND_SECONDS[era.job.family]))
    return eras[-1].latest_tick(clock), eras[-1]


def has_had_tick(eras, tick):
    its_tick, era = latest_tick(eras, tick)
    return its_tick == tick >= era.since


def is_launched_at(fields, clock, zone):
    """Whether cron starts a line with those five fields, on a host in that zone."""
    return next(CronSim(fields, datetime.fromtimestamp(clock - 1, ZoneInfo(zone)))).timestamp() == clock
