"""Every command on a host with 10,000 jobs, under a cap on time and memory, and with 1,000 to see how cost grows."""

import json
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.cronctl import SOCKET, USERS, fill_ledgers, fill_ledgers_in_redis
from benchmarks.figures import Figure
from benchmarks.launching import STOPWATCH
from lab import Lab
from lab.host import Host
from support import COLLECTIONS
from support.modules import MODULE_ENV, PYTHON, Modules, module_command, module_input

FEW, MANY = 1000, 10_000
PORTS = "5000-32000"
TIMED_OUT = 124
TABLES = 4  # Debian cron takes no more than 10,000 lines in one.


@dataclass(frozen=True)
class Cap:
    seconds: int
    megabytes: int  # For each process: RLIMIT_DATA, as threads reserve address space that they never use.


ON_HOST = Cap(seconds=60, megabytes=512)
WITH_ANSIBLE = Cap(seconds=120, megabytes=1024)


@dataclass(frozen=True)
class Cost:
    what: str
    seconds: float
    megabytes: float


class CappedHost:
    """Runs each command under its cap, notes its cost, and returns what it printed."""

    def __init__(self, lab: Lab, count: int, guard: str) -> None:
        self.count = count
        self.guard = guard
        self.costs: list[Cost] = []
        self.host: Host = lab.add_host(f"{guard}{count}", users=USERS[1:])
        self.host.start_redis("--unixsocket", SOCKET)
        self.host.write("/srv/task", '#!/bin/sh\necho "$1"\n', 0o755)
        self.modules = Modules(self.host)
        self.modules.cronlock_guards()
        self.modules.cronlock_config(settings={"host": "127.0.0.1"}, readers=USERS[1:])

    def module(self, what: str, name: str, /, **options: object) -> Any:
        self.host.write("/srv/options.json", module_input(options))
        return json.loads(self._run(what, [*module_command(name), "/srv/options.json"], ON_HOST))

    def cronctl(self, words: str) -> str:
        return self._run(f"cronctl {words}", ["cronctl", *words.split()], ON_HOST)

    def playbook(self, what: str, name: str) -> str:
        """With the host as its own controller, so that the cap holds for both sides."""
        settings = f"ANSIBLE_COLLECTIONS_PATH={COLLECTIONS}", f"ANSIBLE_PYTHON_INTERPRETER={PYTHON}"
        command = [PYTHON, "-m", "ansible", "playbook", "-i", "localhost,", "-c", "local", f"ops.cronlock.{name}"]
        return self._run(what, ["env", "LC_ALL=C.UTF-8", *settings, *command], WITH_ANSIBLE)

    def expect_all(self, found: int) -> None:
        if found != self.count:
            raise RuntimeError(f"{self.costs[-1].what} dealt with {found} jobs of {self.count}")

    def _run(self, what: str, command: list[str], cap: Cap) -> str:
        capped = ["timeout", str(cap.seconds), "prlimit", f"--data={cap.megabytes << 20}", *command]
        timed = {what: ["sh", "-c", f"{shlex.join(capped)} >/srv/out 2>/srv/errors; echo $? >/srv/exit"]}
        stopwatch = [PYTHON, STOPWATCH, "1"]
        answer = self.host.run(stopwatch, input=json.dumps(timed), env=MODULE_ENV, timeout=cap.seconds + 30)
        milliseconds, megabytes = json.loads(answer.stdout)[what]
        exit_code, printed = int(self.host.read("/srv/exit")), self.host.read("/srv/out")
        said = printed[-1000:] + self.host.read("/srv/errors")[-1000:]
        if exit_code == TIMED_OUT:
            raise RuntimeError(f"{what} was killed after {cap.seconds} s at {self.count:,} jobs")
        if exit_code:
            raise RuntimeError(f"{what} exited with {exit_code} at {self.count:,} jobs: {said}")
        self.costs.append(Cost(what, milliseconds / 1000, megabytes))
        return printed


def measure_solo(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    return _at_both_sizes(lab, "solo", _manage)


def measure_fleet(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    return _at_both_sizes(lab, "cronlock", _manage)


def measure_adoption(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    for guard in ("solo", "cronlock"):
        yield from _at_both_sizes(lab, guard, _adopt)


def _at_both_sizes(lab: Lab, guard: str, steps: Callable[[CappedHost], None]) -> Iterator[Figure]:
    small, large = CappedHost(lab, FEW, guard), CappedHost(lab, MANY, guard)
    steps(small)
    steps(large)
    for few, many in zip(small.costs, large.costs, strict=True):
        what = f"{guard}: {many.what}"
        yield Figure(what, many.seconds, "s")
        yield Figure(what, many.megabytes, "MB")
        yield Figure(f"{what}, time to that of {FEW:,}", many.seconds / few.seconds, "x")
        yield Figure(f"{what}, memory to that of {FEW:,}", many.megabytes / few.megabytes, "x")


def _schedule(number: int) -> str:
    return f"{number % 60} {number // 60 % 24} * * *"


def _extras(number: int) -> dict[str, object]:
    """Five jobs in eleven have one of the further options. A group has two members."""
    extras: list[dict[str, object]] = [
        *[{}] * 6,
        {"timezone": "Asia/Tokyo"},
        {"catch_up": "1h", "rerun_if_lost": True},
        {"retries": 2, "timeout": "auto"},
        {"lock_group": f"group{number // 22}"},
        {"output": "quiet", "ping": "http://127.0.0.1:8080/check"},
    ]
    return extras[number % len(extras)]


def _task(run: CappedHost, prefix: str) -> dict[str, object]:
    jobs = [
        {
            "name": f"{prefix}{number}",
            "schedule": _schedule(number),
            "job": f"/srv/task {prefix}{number}",
            "user": USERS[number % len(USERS)],
            "cron_file": f"bench{number % TABLES}",
            **_extras(number),
        }
        for number in range(run.count)
    ]
    return {"jobs": jobs, "guard": run.guard, "port_range": PORTS, "metrics_dir": "/var/lib/node", "exclusive": True}


def _manage(run: CappedHost) -> None:
    applied = run.module("cron_guarded, new", "cron_guarded", **_task(run, "job"))["jobs"]
    run.expect_all(len(applied))
    fill_ledgers(run.host, applied, ticks=())
    if run.guard == "cronlock":
        fill_ledgers_in_redis(run.host, applied, ticks=())
    again = run.module("cron_guarded, unchanged", "cron_guarded", **_task(run, "job"))
    run.expect_all(0 if again["changed"] else len(again["jobs"]))
    _look(run)
    _pause_and_resume(run)
    renewed = run.module("cron_guarded, exclusive", "cron_guarded", **_task(run, "other"))
    run.expect_all(len(renewed["jobs"]))
    run.expect_all(_count_in_tables(run, "#Ansible: "))


def _look(run: CappedHost) -> None:
    run.expect_all(_verified(run.module("cron_guarded_verify", "cron_guarded_verify")["msg"]))
    described = run.module("cron_guarded_info", "cron_guarded_info")["jobs"]
    run.expect_all(sum(job["last_run"] is not None for job in described))
    run.expect_all(sum(line.startswith("job") and "unknown" not in line for line in run.cronctl("list").splitlines()))
    if "/srv/task job7" not in run.cronctl("show job7"):
        raise RuntimeError("cronctl show did not show the job")
    run.expect_all(_verified(run.cronctl("verify")))
    _audit(run, "playbook audit", "jobs")


def _pause_and_resume(run: CappedHost) -> None:
    run.module("cron_guarded_control, pause", "cron_guarded_control", action="pause", all=True, wait="1m")
    run.expect_all(_count_in_tables(run, "#PAUSED "))
    run.module("cron_guarded_control, resume", "cron_guarded_control", action="resume", all=True)
    run.expect_all(run.count - _count_in_tables(run, "#PAUSED "))
    run.cronctl("pause --all")
    run.expect_all(_count_in_tables(run, "#PAUSED "))
    run.cronctl("resume --all")
    run.expect_all(run.count - _count_in_tables(run, "#PAUSED "))


def _adopt(run: CappedHost) -> None:
    lines = [f"{_schedule(number)} {USERS[number % len(USERS)]} /srv/task {number}\n" for number in range(run.count)]
    for table in range(TABLES):
        run.host.write(f"/etc/cron.d/bench{table}", "".join(lines[table::TABLES]))
    if run.guard == "solo":  # No line has a guard yet, so once is enough.
        _audit(run, "playbook audit, unguarded lines", "unguarded")
    options = {"all_tables": True, "guard": run.guard, "port_range": PORTS}
    run.expect_all(len(run.module("cron_guarded_adopt", "cron_guarded_adopt", **options)["jobs"]))
    run.playbook("playbook export", "export")
    run.expect_all(run.host.run("cat $(find cronlock-export -name '*.yml')").stdout.count("/srv/task "))
    run.module("cron_guarded_adopt, restore", "cron_guarded_adopt", all_tables=True, state="absent")
    run.expect_all(len(set(lines) & set(_tables(run).splitlines(keepends=True))))


def _audit(run: CappedHost, what: str, kind: str) -> None:
    run.playbook(what, "audit")
    report = json.loads(run.host.read("/root/cronlock-audit.json"))
    run.expect_all(sum("/srv/task " in line["command"] for line in report["hosts"]["localhost"][kind]))


def _verified(said: str) -> int:
    return int(said.partition("no errors in ")[2].split()[0])


def _tables(run: CappedHost) -> str:
    return "".join(run.host.read(f"/etc/cron.d/bench{table}") for table in range(TABLES))


def _count_in_tables(run: CappedHost, text: str) -> int:
    return _tables(run).count(text)
