"""What a guard costs at launch."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from benchmarks.figures import Figure
from lab import Lab
from lab.host import Host
from support.modules import Modules, command_of

STOPWATCH = str(Path(__file__).with_name("stopwatch.py"))
PYTHON = "/usr/bin/python3"
SOLO = ["solo", "-port=62000", "-name=bench", "-silent"]
ZONE = "America/New_York"


def measure_solo(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench")
    install_guards(host)
    yield from _solo_launch(host, options.original_solo)


def measure_cronlock(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench")
    install_guards(host)
    yield from _cronlock_launch(host, options.original_cronlock)


def measure_nothing_due(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    """The entries that the module writes for a daily job whose tick is half a day away."""
    host = lab.add_host("bench")
    install_guards(host)
    hour = (datetime.now(ZoneInfo(ZONE)).hour + 12) % 24
    daily = {"schedule": f"30 {hour} * * *", "timezone": ZONE, "catch_up": "6h", "job": "/bin/false"}
    jobs = [{"name": guard, "guard": guard, **daily} for guard in ("solo", "cronlock")]
    idle = {entry["name"]: argv_of(entry) for entry in Modules(host).cron_guarded(jobs=jobs)["jobs"]}
    taken = launch_times(host, {"a run": [*SOLO, "/bin/true"], **idle}, rounds=400)
    yield Figure("launch of solo that runs its job", taken["a run"], "ms")
    for guard in idle:
        yield Figure(f"launch of {guard} with nothing due", taken[guard], "ms")
        yield Figure(f"{guard} with nothing due to that launch of solo", taken[guard] / taken["a run"], "x")


def argv_of(job: dict[str, str]) -> list[str]:
    """Return what cron's shell would start for a returned entry, so that the shell is not timed."""
    return shlex.split(command_of(job).removeprefix("exec ").replace("$SHELL", "/bin/sh"))


def install_guards(host: Host) -> None:
    host.start_redis()
    Modules(host).cronlock_guards()
    # With no grace, each launch takes the lock.
    host.write("/etc/cronlock.conf", "CRONLOCK_HOST=127.0.0.1\nCRONLOCK_GRACE=-1\n")
    host.run("cronlock true")  # Waits until Redis is past its start.


def launch_times(host: Host, commands: dict[str, list[str]], rounds: int) -> dict[str, float]:
    timed = json.loads(host.run([PYTHON, STOPWATCH, str(rounds)], input=json.dumps(commands), timeout=600).stdout)
    return {name: milliseconds for name, (milliseconds, _) in timed.items()}


def _original(host: Host, script: Path | None, *arguments: str) -> dict[str, list[str]]:
    if script is None:
        return {}
    host.write(f"/srv/{script.name}", script.read_bytes(), 0o755)
    return {"the original": [f"/srv/{script.name}", *arguments]}


def _solo_launch(host: Host, original: Path | None) -> Iterator[Figure]:
    commands = {
        "flock": ["flock", "-n", "/run/bench.lock", "/bin/true"],
        "python3 -IS": [PYTHON, "-IS", "-c", "pass"],
        **_original(host, original, "-port=62000", "/bin/true"),
        "solo": [*SOLO, "/bin/true"],
        "solo with metrics": [*SOLO, "-metrics=/run", "/bin/true"],
        "solo without records": [*SOLO, "-norecord", "/bin/true"],
    }
    taken = launch_times(host, commands, rounds=400)
    yield from (Figure(f"launch of {name}", value, "ms") for name, value in taken.items())
    yield Figure("solo over python3 -IS", taken["solo"] - taken["python3 -IS"], "ms")
    yield Figure("recording, with metrics", taken["solo with metrics"] - taken["solo without records"], "ms")
    if original:
        yield Figure("solo to the original", taken["solo"] / taken["the original"], "x", at_most=2)


def _cronlock_launch(host: Host, original: Path | None) -> Iterator[Figure]:
    commands = {
        "python3 -c 'import redis'": [PYTHON, "-c", "import redis"],
        **_original(host, original, "/bin/true", "original"),
        "cronlock": ["cronlock", "/bin/true"],
    }
    taken = launch_times(host, commands, rounds=100)
    yield from (Figure(f"launch of {name}", value, "ms") for name, value in taken.items())
    if original:
        yield Figure("cronlock to the original", taken["cronlock"] / taken["the original"], "x", at_most=1.45)
