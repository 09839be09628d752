"""What a guard costs at launch, and while its job runs."""

import json
import re
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from lab import Lab
from lab.host import Host
from lab.waiting import wait_for
from support.modules import Modules

STOPWATCH = str(Path(__file__).with_name("stopwatch.py"))
PYTHON = "/usr/bin/python3"
WATCHED_SECONDS = 30


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench")
    host.start_redis()
    Modules(host).cronlock_guards()
    # With no grace, each launch takes the lock.
    host.write("/etc/cronlock.conf", "CRONLOCK_HOST=127.0.0.1\nCRONLOCK_GRACE=-1\n")
    host.run("cronlock true")  # Waits until Redis is past its start.
    yield from _solo_launch(host, options.original_solo)
    yield from _cronlock_launch(host, options.original_cronlock)
    yield from _while_running(host, ["solo", "-port=62000"], most_mb=15)
    yield from _while_running(host, ["cronlock"], most_mb=40)


def _launch_times(host: Host, commands: dict[str, list[str]], rounds: int) -> dict[str, float]:
    timed = json.loads(host.run([PYTHON, STOPWATCH, str(rounds)], input=json.dumps(commands), timeout=600).stdout)
    return {name: milliseconds for name, (milliseconds, _) in timed.items()}


def _original(host: Host, script: Path | None, *arguments: str) -> dict[str, list[str]]:
    if script is None:
        return {}
    host.write(f"/srv/{script.name}", script.read_bytes(), 0o755)
    return {"the original": [f"/srv/{script.name}", *arguments]}


def _solo_launch(host: Host, original: Path | None) -> Iterator[Figure]:
    solo = ["solo", "-port=62000", "-name=bench", "-silent"]
    commands = {
        "flock": ["flock", "-n", "/run/bench.lock", "/bin/true"],
        "python3 -IS": [PYTHON, "-IS", "-c", "pass"],
        **_original(host, original, "-port=62000", "/bin/true"),
        "solo": [*solo, "/bin/true"],
        "solo with metrics": [*solo, "-metrics=/run", "/bin/true"],
        "solo without records": [*solo, "-norecord", "/bin/true"],
    }
    taken = _launch_times(host, commands, rounds=400)
    yield from (Figure(f"launch of {name}", value, "ms") for name, value in taken.items())
    yield Figure("solo over python3 -IS", taken["solo"] - taken["python3 -IS"], "ms", at_most=10)
    yield Figure("recording, with metrics", taken["solo with metrics"] - taken["solo without records"], "ms", at_most=3)
    if original:
        yield Figure("solo to the original", taken["solo"] / taken["the original"], "x", at_most=1.5)


def _cronlock_launch(host: Host, original: Path | None) -> Iterator[Figure]:
    commands = {
        "python3 -c 'import redis'": [PYTHON, "-c", "import redis"],
        **_original(host, original, "/bin/true", "original"),
        "cronlock": ["cronlock", "/bin/true"],
    }
    taken = _launch_times(host, commands, rounds=100)
    yield from (Figure(f"launch of {name}", value, "ms") for name, value in taken.items())
    yield Figure(
        "cronlock over importing redis-py", taken["cronlock"] - taken["python3 -c 'import redis'"], "ms", at_most=25
    )
    if original:
        yield Figure("cronlock to the original", taken["cronlock"] / taken["the original"], "x", at_most=1.3)


def _while_running(host: Host, guard: list[str], most_mb: int) -> Iterator[Figure]:
    process = host.spawn([*guard, "sleep", "600"])
    watchdog = wait_for(lambda: host.run("pgrep job-watchdog", check=False).stdout.strip(), "the job to start")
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
    yield Figure(
        f"{guard[0]} and its watchdog: share of a core",
        (cpu_seconds() - before) / WATCHED_SECONDS * 100,
        "%",
        at_most=0.5,
    )
    # The watchdog is a fork, so most of its pages are the guard's.
    held = megabytes("Rss")[0] + megabytes("Private_Dirty")[1] + megabytes("Private_Clean")[1]
    yield Figure(f"{guard[0]} and its watchdog: resident, shared pages once", held, "MB", at_most=most_mb)
    yield Figure(f"{guard[0]} and its watchdog: sum of their RSS", sum(megabytes("Rss")), "MB")
    process.terminate()
    process.wait()
