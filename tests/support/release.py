"""Earlier releases, taken from the project's history, for today's code to be tried against.

Nothing here or in tests/release imports the collection, so that those tests hold however it is built inside.
"""

import compileall
import io
import os
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from lab.waiting import wait_for
from support import ROOT
from support.modules import SITE_PACKAGES, Modules, command_of

# One release for each version of what is stored. The second added journals, kept output, ping files and pause reasons.
COMMITS = {"1.0.0": "2c9dd9e", "1.1.1": "c8c9517"}
ON_HOSTS = "/shared/release"
HOUR = 3600
DAY = 24 * HOUR
GUARDS = ("solo", "cronlock")
# With no limit on skew, a launch can be given any time. With no grace, only a claim or a holder keeps it out.
CONFIG = "CRONLOCK_HOST=store\nCRONLOCK_AUTH=hunter2\nCRONLOCK_MAX_SKEW=0\nCRONLOCK_GRACE=-1\n"
BY_HAND = {"CRONLOCK_NOW": "yes"}


def unpack_release(folder, version="1.0.0"):
    """Returns a path for ANSIBLE_COLLECTIONS_PATH."""
    commit = COMMITS[version]
    missing = f"commit {commit} cannot be read: these tests need git, and a clone with the whole history"
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if not shutil.which("git"):
        give_up(missing)
    archive = subprocess.run(["git", "archive", commit, "collections"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        give_up(f"{missing}: {archive.stderr.decode()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    compileall.compile_dir(folder, quiet=1)  # Else each lab would compile its own copy.
    return folder / "collections"


def share_release(collections, lab):
    shutil.copytree(collections, lab.shared / Path(ON_HOSTS).name)


def release_modules(host, at=None):
    """Like `Modules(host)`, in a lab that the release was shared with. `at` is the time that they take for now."""
    return Modules(host, env={"PYTHONPATH": f"{ON_HOSTS}:{SITE_PACKAGES}", **tools_clock(at)}, runtime=...)


def modules_at(host, at, **options):
    """Like `Modules(host)`, with that time for now. The guards that they start keep the true clock."""
    return Modules(host, env=tools_clock(at), **options)


def tools_clock(at):
    """Like `clock_at`, for the modules and cronctl."""
    env = clock_at(at) if at else {}
    env.pop("FAKETIME_DONT_FAKE_MONOTONIC", None)  # With it, time.sleep fails.
    return env


def clock_at(epoch):
    """Variables that set a process's wall clock. Files keep their times, or all bytecode would look stale."""
    [library] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    offset = f"{epoch - time.time():+.0f}"
    return {"LD_PRELOAD": library, "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": 1, "NO_FAKE_STAT": 1}


def daily_at(tick, hours_east=0):
    """The schedule of a daily job that has this tick, in a zone so far from UTC."""
    moment = time.gmtime(tick + hours_east * HOUR)
    return f"{moment.tm_min} {moment.tm_hour} * * *"


def by_name(result):
    return {job["name"]: job for job in result["jobs"]}


def gated_job(name, **options):
    """The options of a job that notes each start, and then runs until `let_finish`."""
    note = f"echo $$ ${{CRONLOCK_TICK:-none}} $CRONLOCK_ATTEMPT >>/shared/{name}.starts"
    return {"name": name, "job": f"{note}; until [ -e /shared/{name}.finish ]; do sleep 0.3; done", **options}


def starts_of(host, name):
    """The pid, tick and attempt of each start of a `gated_job`, on any host."""
    return [line.split() for line in host.read(f"/shared/{name}.starts").splitlines()]


def spawn(host, job, at):
    """Launch a returned entry as cron would at that time, without waiting for it."""
    return host.spawn(command_of(job), job["user"], clock_at(at))


def start(host, jobs, at):
    """Launch each `gated_job`, and wait until all have started. Returns their processes by name."""
    processes = {job["name"]: spawn(host, job, at) for job in jobs}
    wait_for(lambda: all(starts_of(host, name) for name in processes), f"{', '.join(processes)} to start")
    return processes


def let_finish(host, *names):
    for name in names:
        host.write(f"/shared/{name}.finish", "")


def redis_cli(store, *command):
    return store.run(["redis-cli", "-e", *command], env={"REDISCLI_AUTH": "hunter2"}).stdout.strip()


def lease_left(store, key):
    """Returns the milliseconds for which Redis will keep a fleet job's lock. It is negative if there is none."""
    return int(redis_cli(store, "pttl", f"cronlock.{key}"))


def wait_for_renewal(store, key):
    """Wait until the holder of a fleet job's lock has renewed its lease."""
    readings = [lease_left(store, key)]

    def has_risen():
        readings.append(lease_left(store, key))
        return readings[-1] > readings[-2]

    wait_for(has_risen, f"the lease of {key} to be renewed")


def differences(before, after, varying=(), path=""):
    """Returns what `after` has lost or changed, as both values by their path, such as `.jobs[0].state`.

    It may have more keys. `varying` has the ends of paths, such as `pid` or `diff.after`, where only the type counts.
    """
    found = {}
    if re.sub(r"\[\d+\]", "", path).endswith(tuple(f".{end}" for end in varying)):
        if _json_type(before) != _json_type(after):
            found[path] = (before, after)
    elif isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            if key in after:
                found |= differences(value, after[key], varying, f"{path}.{key}")
            else:
                found[f"{path}.{key}"] = (value, "no such key")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            found |= differences(*pair, varying, f"{path}[{index}]")
    elif before != after or _json_type(before) != _json_type(after):
        found[path] = (before, after)
    return found


def _json_type(value):
    return float if type(value) is int else type(value)
