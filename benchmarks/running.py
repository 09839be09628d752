"""What a guard costs while its job runs."""

import re
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.launching import install_guards
from lab import Lab
from lab.host import Host
from lab.waiting import wait_for

WATCHED_SECONDS = 30


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench")
    install_guards(host)
    yield from _while_running(host, ["solo", "-port=62000"])
    yield from _while_running(host, ["cronlock"])


def _while_running(host: Host, guard: list[str]) -> Iterator[Figure]:
    process = host.spawn([*guard, "sleep", "600"])
    job = wait_for(lambda: host.run("pgrep -fx 'sleep 600'", check=False).stdout.strip(), "the job to start")
    watchdog = host.run(f"ps -o ppid= -p {job}").stdout.strip()
    folders = [Path(f"/proc/{process.pid}"), host.path(f"/proc/{watchdog}")]

    def cpu_seconds() -> float:
        return sum(int((each / "schedstat").read_text().split()[0]) for each in folders) / 1e9

    def megabytes(kind: str) -> list[float]:
        return [
            int(re.findall(rf"^{kind}: +(\d+)", (each / "smaps_rollup").read_text(), re.M)[0]) / 1024
            for each in folders
        ]

    before = cpu_seconds()
    time.sleep(WATCHED_SECONDS)
    share = (cpu_seconds() - before) / WATCHED_SECONDS
    yield Figure(f"{guard[0]} and its watchdog: share of a core", share * 100, "%")
    # The watchdog is a fork, so most of its pages are the guard's.
    held = megabytes("Rss")[0] + megabytes("Private_Dirty")[1] + megabytes("Private_Clean")[1]
    yield Figure(f"{guard[0]} and its watchdog: resident, shared pages once", held, "MB")
    yield Figure(f"{guard[0]} and its watchdog: sum of their RSS", sum(megabytes("Rss")), "MB")
    process.terminate()
    process.wait()
