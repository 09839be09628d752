"""What it costs to put jobs on one host."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure, median_seconds
from lab import Lab
from lab.host import Host
from support.playbooks import Playbooks

EMPTY_TABLES = "rm -f /var/spool/cron/crontabs/*"
NEW_HOST = f"{EMPTY_TABLES}; rm -rf /usr/local/bin/* /usr/local/lib/cronlock /var/lib/cronlock /etc/cronlock.conf"
PING = {"ansible.builtin.ping": None}
PASSWORD = "hunter2"


def jobs(count: int) -> list[dict[str, object]]:
    return [
        {"name": f"job {number}", "minute": number % 60, "job": f"/srv/task {number} >/dev/null"}
        for number in range(count)
    ]


def add_host(lab: Lab, name: str) -> Host:
    host = lab.add_host(name, sshd=True)
    host.write("/srv/task", "#!/bin/sh\n", 0o755)
    # A slow clock, so that cron is running but starts no job while we measure.
    host.start_cron(speed=0.001, start_at="2026-01-01 00:00:01")
    return host


def role_variables() -> dict[str, object]:
    """100 jobs, of which 10 are fleet jobs."""
    listed = [job | ({"guard": "cronlock"} if number < 10 else {}) for number, job in enumerate(jobs(100))]
    return {"cronlock_jobs": listed, "cronlock_redis_host": "store", "cronlock_redis_password": PASSWORD}


def add_redis(lab: Lab) -> None:
    lab.add_host("store").start_redis("--appendonly", "yes", "--requirepass", PASSWORD)


def changing_nothing(run: Callable[[], Any]) -> Callable[[], None]:
    def checked() -> None:
        assert not re.search(r"changed=[1-9]", run().stdout)

    return checked


def play_of(playbooks: Playbooks, task: dict[str, object], env: dict[str, str] | None = None) -> Callable[[], object]:
    return playbooks.prepared([{"hosts": "all", "gather_facts": False, "tasks": [task]}], env=env)


def measure_modules(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = add_host(lab, "bench")
    playbooks = Playbooks(lab, folder)
    cron = {"ansible.builtin.cron": {field: f"{{{{ item.{field} }}}}" for field in jobs(1)[0]}}
    loop = play_of(playbooks, {**cron, "loop": jobs(100)})
    runs = {
        "one ping": play_of(playbooks, PING),
        # What Ansible itself takes to read the list and pass it on.
        "one ping that is given 1,000 jobs": play_of(playbooks, {"ansible.builtin.ping": {"data": jobs(1000)}}),
        "100 jobs": play_of(playbooks, {"ops.cronlock.cron_guarded": {"jobs": jobs(100)}}),
        "1,000 jobs": play_of(playbooks, {"ops.cronlock.cron_guarded": {"jobs": jobs(1000)}}),
    }
    runs["one ping"]()  # Opens the ssh connection.
    slow = median_seconds({"loop": loop}, rounds=1, resets={})["loop"]
    yield Figure("playbook with 100 jobs in a loop of ansible.builtin.cron", slow, "s")
    for condition, reset, target in (("new host", NEW_HOST, 3), ("guards in place", EMPTY_TABLES, None)):
        taken = median_seconds(runs, rounds=9, resets=dict.fromkeys(runs, partial(host.run, reset)))
        yield from (Figure(f"{condition}: playbook with {name}", value, "s") for name, value in taken.items())
        yield Figure(f"{condition}: 100 jobs, times faster than the loop", slow / taken["100 jobs"], "x")
        times_ping = taken["1,000 jobs"] / taken["one ping"]
        yield Figure(f"{condition}: 1,000 jobs to one ping", times_ping, "x", at_most=target)


def measure_role(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    add_host(lab, "bench")
    add_redis(lab)
    playbooks = Playbooks(lab, folder)
    play = {"hosts": "all", "gather_facts": False, "roles": ["ops.cronlock.cronlock"]}
    role = playbooks.prepared([play], **role_variables())
    role()
    runs = {"one ping": play_of(playbooks, PING), "the role": changing_nothing(role)}
    taken = median_seconds(runs, rounds=9, resets={})
    yield from (Figure(f"unchanged host: playbook with {name}", value, "s") for name, value in taken.items())
    yield Figure("unchanged host: the role to one ping", taken["the role"] / taken["one ping"], "x", at_most=2.5)
