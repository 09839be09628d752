"""What a rollout and an audit cost on a fleet."""

import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.applying import NEW_HOST, add_host, add_redis, changing_nothing, role_variables
from benchmarks.figures import Figure, median_seconds
from lab import Lab
from support.playbooks import Playbooks

MOST_TIMES_FACTS = {"first rollout": 4, "unchanged rollout": 2.5, "audit": None}


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    add_redis(lab)
    hosts = [add_host(lab, f"web{number}") for number in range(options.hosts)]

    def renew_hosts() -> None:
        for host in hosts:
            host.run(f"{NEW_HOST}; groupdel cronlock || true")

    playbooks = Playbooks(lab, folder)
    # Cron is held still here, so the audit would fail for any job that fell due.
    far_hour = (time.localtime().tm_hour + 12) % 24
    rollout = playbooks.prepared("rollout", **role_variables(), cronlock_job_defaults={"hour": far_hour})
    runs = {
        "first rollout": rollout,
        "gathering facts": playbooks.prepared([{"hosts": "all", "tasks": []}]),
        "unchanged rollout": changing_nothing(rollout),
    }
    runs["gathering facts"]()  # Opens the ssh connections.
    taken = median_seconds(runs, rounds=3, resets={"first rollout": renew_hosts})
    taken |= median_seconds({"audit": playbooks.prepared("audit")}, rounds=1, resets={})
    yield from (Figure(f"{len(hosts)} hosts, 100 jobs each: {name}", value, "s") for name, value in taken.items())
    for name, most in MOST_TIMES_FACTS.items():
        yield Figure(f"{name} to gathering facts", taken[name] / taken["gathering facts"], "x", at_most=most)
