"""How long after a host's death its run starts again on another, under real cron and at the real speed."""

import time
from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from benchmarks.figures import Figure
from lab import Lab
from lab.waiting import wait_for
from support.modules import Modules

LEASE = 60  # The default, with rerun_if_lost.
BETWEEN_LAUNCHES = 60
LEASE_OUTLASTS_LAUNCH_BY = 5
JOB = {
    "name": "backup",
    "guard": "cronlock",
    "schedule": "30 2 * * *",
    "catch_up": "6h",
    "rerun_if_lost": True,
    "job": "touch /shared/attempt$CRONLOCK_ATTEMPT; sleep infinity",
}


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    """Nearly the worst case: the dead host's lease turns one launch away, with seconds left."""
    lab.add_host("store").start_redis("--appendonly", "yes")
    doomed, heir = lab.add_host("doomed"), lab.add_host("heir")
    for host in (doomed, heir):
        # The clocks are shifted, so as not to wait for the night.
        Modules(host).cronlock_config(settings={"host": "store", "max_skew": 0})
        Modules(host).cron_guarded(**JOB)
    tick = (datetime.now(ZoneInfo("UTC")) + timedelta(days=1)).replace(hour=2, minute=30, second=0, microsecond=0)
    doomed.start_cron(start_at=tick.timestamp() - 10)
    wait_for((lab.shared / "attempt1").exists, "the first run", timeout=60)

    heir.start_cron(start_at=tick.timestamp() + 2 * BETWEEN_LAUNCHES - LEASE + LEASE_OUTLASTS_LAUNCH_BY)
    died = time.monotonic()
    doomed.destroy()
    wait_for((lab.shared / "attempt2").exists, "the rerun", timeout=LEASE + 2 * BETWEEN_LAUNCHES)
    yield Figure("from a host's death to the rerun", time.monotonic() - died, "s")
