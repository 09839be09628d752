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
# By how many seconds the dead host's lease outlasts a launch. The first is nearly the worst case.
MARGINS = (4, 5, 20, 45)
JOB = {
    "guard": "cronlock",
    "schedule": "30 2 * * *",
    "catch_up": "6h",
    "rerun_if_lost": True,
}


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    lab.add_host("store").start_redis("--appendonly", "yes")
    for margin in MARGINS:
        seconds = _takeover(lab, f"backup{margin}", margin)
        yield Figure(f"from a host's death to the rerun, with a launch {margin} s early", seconds, "s", at_most=120)


def _takeover(lab: Lab, name: str, margin: int) -> float:
    doomed, heir = lab.add_host(f"doomed{margin}"), lab.add_host(f"heir{margin}")
    for host in (doomed, heir):
        # The clocks are shifted, so as not to wait for the night.
        Modules(host).cronlock_config(settings={"host": "store", "max_skew": 0})
        Modules(host).cron_guarded(**JOB, name=name, job=f"touch /shared/{name}.$CRONLOCK_ATTEMPT; sleep infinity")
    tick = (datetime.now(ZoneInfo("UTC")) + timedelta(days=1)).replace(hour=2, minute=30, second=0, microsecond=0)
    doomed.start_cron(start_at=tick.timestamp() - 10)
    wait_for((lab.shared / f"{name}.1").exists, "the first run", timeout=60)

    heir.start_cron(start_at=tick.timestamp() + 2 * BETWEEN_LAUNCHES - LEASE + margin)
    died = time.monotonic()
    doomed.destroy()
    wait_for((lab.shared / f"{name}.2").exists, "the rerun", timeout=LEASE + 2 * BETWEEN_LAUNCHES)
    return time.monotonic() - died
