"""What it costs to put jobs on one host."""

import json
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, median_seconds
from benchmarks.guards import PYTHON, STOPWATCH
from lab import Lab
from lab.host import Host
from support.modules import MODULE_ENV, module_command, module_input
from support.playbooks import Playbooks

EMPTY_TABLES = "rm -f /var/spool/cron/crontabs/*"
NO_GUARDS = "rm -rf /usr/local/bin/* /usr/local/lib/cronlock /var/lib/cronlock"


def jobs(count: int) -> list[dict[str, object]]:
    return [
        {"name": f"job {number}", "minute": number % 60, "job": f"/srv/task {number} >/dev/null"}
        for number in range(count)
    ]


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench", sshd=True)
    playbooks = Playbooks(lab, folder)
    loop = {"ansible.builtin.cron": {field: f"{{{{ item.{field} }}}}" for field in jobs(1)[0]}, "loop": jobs(100)}
    tasks = {
        "one ping": {"ansible.builtin.ping": None},
        "loop": loop,
        "100 jobs": {"ops.cronlock.cron_guarded": {"jobs": jobs(100)}},
        "1,000 jobs": {"ops.cronlock.cron_guarded": {"jobs": jobs(1000)}},
    }
    runs = {
        name: playbooks.prepared([{"hosts": "all", "gather_facts": False, "tasks": [task]}])
        for name, task in tasks.items()
    }
    runs["one ping"]()  # Opens the ssh connection.
    slow = median_seconds({"loop": runs.pop("loop")}, rounds=1, reset=partial(host.run, EMPTY_TABLES))["loop"]
    yield Figure("playbook with 100 jobs in a loop of ansible.builtin.cron", slow, "s")
    for condition, reset in (("first install", f"{EMPTY_TABLES}; {NO_GUARDS}"), ("guards in place", EMPTY_TABLES)):
        taken = median_seconds(runs, rounds=5, reset=partial(host.run, reset))
        yield from (Figure(f"{condition}: playbook with {name}", value, "s") for name, value in taken.items())
        yield Figure(f"{condition}: 100 jobs, times faster than the loop", slow / taken["100 jobs"], "x", at_least=10)
        yield Figure(f"{condition}: 1,000 jobs to one ping", taken["1,000 jobs"] / taken["one ping"], "x", at_most=2)
    yield from _scaling(host)


def _scaling(host: Host) -> Iterator[Figure]:
    commands = {}
    for count in (1000, 10_000):
        # Debian cron takes no more than 10,000 lines in one table.
        listed = [job | {"cron_file": f"bench{number % 2}"} for number, job in enumerate(jobs(count))]
        options = {"jobs": listed, "port_range": "10000-30000", "user": "root"}
        host.write(f"/srv/{count}.json", module_input(options))
        module = " ".join(module_command("cron_guarded"))
        commands[f"{count:,} new"] = ["sh", "-c", f"rm -f /etc/cron.d/bench*; exec {module} /srv/{count}.json"]
        commands[f"{count:,} unchanged"] = ["sh", "-c", f"exec {module} /srv/{count}.json"]
    host.run(EMPTY_TABLES)
    timed = json.loads(
        host.run([PYTHON, STOPWATCH, "3"], input=json.dumps(commands), env=MODULE_ENV, timeout=600).stdout
    )
    for kind in ("new", "unchanged"):
        small, large = timed[f"1,000 {kind}"], timed[f"10,000 {kind}"]
        yield Figure(f"module alone, 10,000 {kind} jobs", large[0] / 1000, "s")
        yield Figure(f"module alone, 10,000 {kind} jobs", large[1], "MB")
        yield Figure(f"10,000 {kind} jobs to 1,000, time", large[0] / small[0], "x", at_most=12)
        yield Figure(f"10,000 {kind} jobs to 1,000, memory", large[1] / small[1], "x", at_most=12)
