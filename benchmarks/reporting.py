"""What keeping output and pinging add to a launch, and how fast kept output flows."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.launching import argv_of, launch_times
from lab import Lab
from lab.host import Host
from lab.waiting import wait_for
from support import monitor
from support.modules import PYTHON, Modules

MEGABYTES = 512


def measure_launches(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench")
    host.spawn([PYTHON, monitor.__file__, "8080", "/shared/pings"])
    wait_for(host.path("/shared/pings").exists, "the monitor to listen")
    variants = {"mail": {}, "keep": {"output": "keep"}, "ping": {"ping": "http://127.0.0.1:8080/check"}}
    entries = _entries(host, "/bin/true", variants)
    # A sender outlasts its launch, and would slow the next. The pause is timed too, and left out of the figures.
    commands = {**entries, "pause": ["sleep", "0.3"]}
    taken = launch_times(host, commands, rounds=100)
    if "could not send" in host.syslog() or not host.read("/shared/pings"):
        raise RuntimeError("the pings did not arrive")
    yield Figure("launch of a solo entry", taken["mail"], "ms")
    yield Figure("what output: keep adds to it", taken["keep"] - taken["mail"], "ms")
    yield Figure("what ping adds to it", taken["ping"] - taken["mail"], "ms")


def measure_flow(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench")
    modes = {mode: {"output": mode} for mode in ("mail", "keep", "quiet")}
    entries = _entries(host, f"head -c {MEGABYTES}M /dev/zero", modes)
    piped = {mode: ["bash", "-o", "pipefail", "-c", f"{shlex.join(argv)} | cat"] for mode, argv in entries.items()}
    for mode, taken in launch_times(host, piped, rounds=5).items():
        what = "a plain pipe" if mode == "mail" else f"output: {mode}"
        yield Figure(f"a job's output through {what}", MEGABYTES / taken * 1000, "MB/s")


def _entries(host: Host, command: str, variants: dict[str, dict[str, str]]) -> dict[str, list[str]]:
    jobs = [{"name": name, "job": command, **options} for name, options in variants.items()]
    applied = Modules(host).cron_guarded(jobs=jobs)["jobs"]
    return {job["name"]: argv_of(job) for job in applied}
