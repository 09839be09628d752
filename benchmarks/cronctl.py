"""How long a person waits for `cronctl list`: with 1,000 jobs, and with a Redis that is down."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.ops.cronlock.plugins.module_utils._model import history
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.keys import keys_of
from ansible_collections.ops.cronlock.plugins.module_utils._store import record_files

from benchmarks.figures import Figure, median_seconds
from lab import Lab
from lab.host import Host
from support.modules import Modules, launch

USERS = ["root", "alice", "bob", "carol", "dave"]
STATE = "/var/lib/cronlock"


def jobs(guard: str, count: int) -> list[dict[str, object]]:
    return [
        {"name": f"job {number}", "minute": number % 60, "job": f"true {number}", "guard": guard}
        | {"cron_file": "bench", "user": USERS[number % len(USERS)]}
        for number in range(count)
    ]


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = lab.add_host("bench", users=USERS[1:])
    redis = host.start_redis()
    modules = Modules(host)
    modules.cronlock_guards()
    modules.cronlock_config(settings={"host": "127.0.0.1"})
    applied = modules.cron_guarded(jobs=jobs("solo", 1000), exclusive=True)["jobs"]
    yield _timed(host, "1,000 solo jobs that have not run", "never_run")
    fill_histories(host, applied)
    yield _timed(host, "1,000 solo jobs with full histories", "ok")
    modules.cron_guarded(jobs=[], exclusive=True)
    applied = modules.cron_guarded(jobs=jobs("cronlock", 1000), exclusive=True)["jobs"]
    yield _timed(host, "1,000 fleet jobs of 5 users", "never_run")
    fill_histories(host, applied)
    fill_histories_in_redis(host, applied)
    yield _timed(host, "the same, with full histories", "ok")
    redis.freeze()
    yield _timed(host, "the same, and Redis hangs", "unknown")
    redis.kill()
    yield _timed(host, "the same, and Redis refuses", "unknown")


def fill_histories(host: Host, applied: list[dict[str, str]]) -> None:
    """With copies of one real run, as 50,000 launches would take half an hour."""
    launch(host, applied[0], check=True)
    [real] = host.path(STATE).glob(f"*/{applied[0]['guard']}-*.history")
    text = real.read_text() * history.LENGTH
    uids = {user: int(host.run(["id", "-u", user]).stdout) for user in USERS}
    for job in applied:
        uid = uids[job["user"]]
        lock = {"port": job["port"]} if job["guard"] == "solo" else {"key": job["key"]}
        path = record_files.history_path(STATE, uid, Job(guard=job["guard"], name=job["name"], **lock))
        host.write(path, text, 0o600, job["user"])


def fill_histories_in_redis(host: Host, applied: list[dict[str, str]]) -> None:
    """With copies of the first job's run."""
    state_keys = [keys_of("cronlock.", job["key"]).state.decode() for job in applied]
    real = host.run(["redis-cli", "HGET", state_keys[0], "history"]).stdout.partition("\tjob=")[0]
    commands = []
    for job, key in zip(applied, state_keys, strict=True):
        text = f"{real}\tjob={job['name']}\n" * history.LENGTH
        commands.append(f"HSET {json.dumps(key)} history {json.dumps(text)}\n")
    host.run(["redis-cli"], input="".join(commands))


def _timed(host: Host, what: str, state: str) -> Figure:
    found = {job["state"] for job in json.loads(host.run("cronctl list --json").stdout)["jobs"]}
    if found != {state}:
        raise RuntimeError(f"{what}: the jobs are {found}, not {state}")
    seconds = median_seconds({"list": lambda: host.run("cronctl list")}, rounds=5, resets={})["list"]
    return Figure(f"cronctl list, {what}", seconds, "s")
