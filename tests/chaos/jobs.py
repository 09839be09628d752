"""The jobs that every host carries, and the clocks that they are launched on."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from chaos.records import Job

ORIGIN = 1_900_000_800  # A whole hour, later than the real clock on which the modules begin journals and proofs.
FAR_ZONE = "Asia/Kathmandu"
# A tick in every fourth round, and a window of three launches.
CATCHING_UP = {"every_minutes": 20, "catch_up": 14 * 60}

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
        Job("archive", "solo", "alice", rerun_if_lost=True, lock_group="disk", **CATCHING_UP),
        Job("trim", "solo", "root", retries=2, lock_group="disk", **CATCHING_UP),
        Job("rotate", "solo", "root", every_minutes=30, timezone=FAR_ZONE),
    ),
}
JOBS = tuple(job for family in FAMILIES.values() for job in family)


def clock_of(job, round_number):
    """A round is a minute for a frequent job. For a gated one it is five, the gap between two chances to catch up."""
    return ORIGIN + round_number * (300 if job.is_gated else 60)


def latest_tick(job, clock):
    """Worked out here, so as not to trust the guards' own reading of schedules."""
    local = datetime.fromtimestamp(clock, ZoneInfo(job.timezone or "UTC"))
    return clock - local.minute % job.every_minutes * 60


def is_launched_at(fields, clock):
    """Whether cron starts a line with those five fields, on a host in UTC."""
    return next(CronSim(fields, datetime.fromtimestamp(clock - 1, UTC))).timestamp() == clock
