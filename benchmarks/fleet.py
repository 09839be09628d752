"""What a rollout and an audit cost on fifty hosts."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.applying import jobs
from benchmarks.figures import Figure, median_seconds
from lab import Lab
from support.playbooks import Playbooks

HOSTS = 50


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    lab.add_host("store").start_redis("--appendonly", "yes")
    for number in range(HOSTS):
        # A slow clock, so that cron is running but starts no job while we measure.
        lab.add_host(f"web{number}", sshd=True).start_cron(speed=0.001, start_at="2026-01-01 00:00:01")
    listed = [job | ({"guard": "cronlock"} if number < 10 else {}) for number, job in enumerate(jobs(100))]
    playbooks = Playbooks(lab, folder)
    facts = playbooks.prepared([{"hosts": "all", "tasks": []}])
    facts()  # Opens the ssh connections.
    rollout = playbooks.prepared("rollout", cronlock_jobs=listed, cronlock_redis_host="store")
    runs = {
        "gathering facts": facts,
        "first rollout": rollout,
        "audit": playbooks.prepared("audit"),
        "second rollout": rollout,
    }
    taken = median_seconds(runs, rounds=1, reset=lambda: None)
    yield from (Figure(f"{HOSTS} hosts, 100 jobs each: {name}", value, "s") for name, value in taken.items())
    for name, most in (("first rollout", 4), ("second rollout", 4), ("audit", 2)):
        yield Figure(f"{name} to gathering facts", taken[name] / taken["gathering facts"], "x", at_most=most)
