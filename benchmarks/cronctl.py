"""What a full ledger weighs, and how long a person waits for `cronctl list`: with 1,000 jobs, and with Redis down."""

import json
import re
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ansible_collections.ops.cronlock.plugins.module_utils._model import history
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.journal import Journal
from ansible_collections.ops.cronlock.plugins.module_utils._model.keys import keys_of
from ansible_collections.ops.cronlock.plugins.module_utils._model.ledger import MOST_TICKS
from ansible_collections.ops.cronlock.plugins.module_utils._store.record_files import JobFiles
from redis import Redis

from benchmarks.figures import Figure, median_seconds
from lab import Lab
from lab.host import Host
from support.modules import Modules, launch

USERS = ["root", "alice", "bob", "carol", "dave"]
STATE = "/var/lib/cronlock"
SOCKET = "/run/redis.sock"
HOUR = 3600
PAGES, LINES_ON_PAGE = 23, 50  # Of a ledger in Redis.
MOST_SECONDS = 2


def jobs(guard: str, last_tick: int) -> list[dict[str, object]]:
    """Hourly, as a rarer job's ledger ends before it has 1,000 ticks."""
    return [
        {"name": f"job {number}", "minute": last_tick // 60 % 60, "job": f"true {number}", "guard": guard}
        | {"cron_file": "bench", "user": USERS[number % len(USERS)]}
        for number in range(1000)
    ]


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench", users=USERS[1:])
    server = host.start_redis("--appendonly", "yes", "--auto-aof-rewrite-percentage", "0", "--unixsocket", SOCKET)
    modules = Modules(host)
    modules.cronlock_guards()
    modules.cronlock_config(settings={"host": "127.0.0.1"})
    last_tick = int(time.time()) // 60 * 60 - 60  # The next comes when we are done.
    ticks = range(last_tick - (history.MOST_LINES - 1) * HOUR, last_tick + 1, HOUR)

    applied = modules.cron_guarded(jobs=jobs("solo", last_tick), exclusive=True)["jobs"]
    yield _timed(host, "1,000 solo jobs that have not run", "never_run")
    yield Figure("a solo job's full ledger, on its host", fill_ledgers(host, applied, ticks), "B")
    _require_full_ledger(host, applied[-1])
    yield _timed(host, "1,000 solo jobs with full ledgers", "ok", MOST_SECONDS)

    modules.cron_guarded(jobs=[], exclusive=True)
    applied = modules.cron_guarded(jobs=jobs("cronlock", last_tick), exclusive=True)["jobs"]
    yield _timed(host, "1,000 fleet jobs of 5 users", "never_run")
    yield Figure("a fleet job's full ledger, on each host", fill_ledgers(host, applied, ticks), "B")
    yield Figure("a fleet job's full ledger, in Redis", fill_ledgers_in_redis(host, applied, ticks), "B")
    _require_full_ledger(host, applied[-1])
    yield _timed(host, "the same, with full ledgers", "ok", MOST_SECONDS)
    server.freeze()
    yield _timed(host, "the same, and Redis hangs", "unknown")
    server.kill()
    yield _timed(host, "the same, and Redis refuses", "unknown")


def fill_ledgers(host: Host, applied: list[dict[str, str]], ticks: Sequence[int]) -> int:
    """With copies of one real run, as a million launches would take a day. Returns the bytes of one."""
    launch(host, applied[0], check=True)
    uids = {user: int(host.run(["id", "-u", user]).stdout) for user in USERS}
    state = str(host.path(STATE))
    text = ""
    for job in applied:
        lock = {"port": job["port"]} if job["guard"] == "solo" else {"key": job["key"]}
        files = JobFiles(state, uids[job["user"]], Job(guard=job["guard"], name=job["name"], **lock))
        text = text or "".join(_copies(files.history.read(), ticks))
        host.write(files.history.path.replace(state, STATE), text, 0o600, job["user"])
        if ticks:
            files.journal.update(partial(_as_applied_at, ticks[0]))
    return sum(Path(file.path).stat().st_size for file in (files.history, files.journal))


def _as_applied_at(tick: int, journal: Journal) -> Journal:
    return journal.replace(spans=(journal.spans[-1].replace(since=tick),), first_start=tick + 1)


def fill_ledgers_in_redis(host: Host, applied: list[dict[str, str]], ticks: Sequence[int]) -> int:
    """With copies of the first job's run. Returns the bytes of one."""
    redis = Redis(unix_socket_path=str(host.path(SOCKET)), decode_responses=True, protocol=2)
    keys = [keys_of("cronlock.", job["key"]).state for job in applied]
    real = redis.hgetall(keys[0])
    lines = _copies(real["history"], ticks)[-PAGES * LINES_ON_PAGE :]
    pages = ["".join(lines[first : first + LINES_ON_PAGE]) for first in range(0, len(lines), LINES_ON_PAGE)]
    filled = {"history": "".join(lines[-history.SHOWN :]), "page:1": len(pages) - 1}
    filled |= {f"runs:1:{number}": page for number, page in enumerate(pages)}
    if ticks:
        filled = real | filled | dict.fromkeys(("proof_since", "whole_since", "whole_for"), ticks[0] * 1000)
        filled["spans:1"] = re.sub(r"since=[\d.]+", f"since={ticks[0]}", real["spans:1"])
        filled["ticks"] = "".join(f"{tick} " for tick in ticks[-MOST_TICKS:])
    for job, key in zip(applied, keys, strict=True):
        its_own = {field: str(text).replace(applied[0]["name"], job["name"]) for field, text in filled.items()}
        redis.hset(key, mapping=its_own)
    return int(redis.memory_usage(keys[-1], samples=0))


def _copies(real: str, ticks: Sequence[int]) -> list[str]:
    """A run's line, as if it had been at each of those ticks. With none, it is repeated as it is, to fill a screen."""
    lines = []
    for tick in ticks:
        line = re.sub(r"\t(started|ended|launched)=\d+", rf"\t\1={tick + 1}", real)
        line = re.sub(r"\ttick=\d+", f"\ttick={tick}", line)
        lines.append(re.sub(r"(\tperiod=\w+),\d+", rf"\1,{tick - tick % HOUR}", line))
    return lines or [real] * history.SHOWN


def _require_full_ledger(host: Host, job: dict[str, str]) -> None:
    ticks = json.loads(host.run(["cronctl", "ticks", job["name"], "--json", "--since", "2020-01-01"]).stdout)["ticks"]
    if [tick["outcome"] for tick in ticks] != ["ran"] * MOST_TICKS:
        raise RuntimeError(f"the ledger of {job['name']} is not full")


def _timed(host: Host, what: str, state: str, at_most: float | None = None) -> Figure:
    found = {job["state"] for job in json.loads(host.run("cronctl list --json").stdout)["jobs"]}
    if found != {state}:
        raise RuntimeError(f"{what}: the jobs are {found}, not {state}")
    seconds = median_seconds({"list": lambda: host.run("cronctl list")}, rounds=5, resets={})["list"]
    return Figure(f"cronctl list, {what}", seconds, "s", at_most)
