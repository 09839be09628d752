import json
import re
import socket
import time

import pytest

from lab.redis_servers import RedisServer
from support.guards import clock_at, free_port

pytestmark = pytest.mark.redis


def test_help_and_version_need_no_redis(cronlock):
    assert cronlock.run("--help", port="nonsense").stdout.startswith("Usage: cronlock")
    assert cronlock.run("--version", port="nonsense").stdout.startswith("cronlock (ops.cronlock) 1.")


def test_check_takes_a_lock_and_leaves_nothing(cronlock, redis, prefix):
    done = cronlock.run("--check")
    assert done.returncode == 0 and "lock: taken, renewed and released" in done.stdout
    assert redis.keys(f"{prefix}*") == []


@pytest.mark.faketime
@pytest.mark.parametrize("delay_ms", [0, 4000])
def test_check_measures_the_clock_and_not_the_wait_for_redis(cronlock, redis, delay_ms):
    redis.client_pause(delay_ms)
    done = cronlock.run("--check", **clock_at(time.time() - 90))
    assert -92 < float(re.search(r"clock: (\S+) s", done.stdout)[1]) < -88
    assert cronlock.run("--check", **clock_at(time.time() + 900)).returncode == 201


def test_check_fails_without_redis(cronlock):
    done = cronlock.run("--check", port=free_port())
    assert done.returncode == 201 and "cannot reach Redis" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(["--appendonly", "yes"], []), (["--maxmemory-policy", "volatile-lru"], ["volatile-lru", "appendonly"])],
)
def test_check_warns_of_what_could_drop_a_lock(cronlock_for, arguments, expected):
    with RedisServer(*arguments) as server:
        warnings = json.loads(cronlock_for(port=server.port).run("--check", "--json").stdout)["warnings"]
    assert len(warnings) == len(expected) and all(word in text for word, text in zip(expected, warnings, strict=True))


def test_status_lists_each_lock_under_the_prefix(cronlock, redis, prefix):
    run = cronlock.start("--schedule=0 0 1 1 *", "--zone=UTC")
    cronlock.run("--key=done", "true")
    redis.set(f"{prefix}old", redis.time()[0] + 86401)
    redis.rpush(f"{prefix}not-a-lock", 1)
    rows = [re.split(r"\s{2,}", line) for line in cronlock.run("--status").stdout.splitlines()]
    assert [row[:2] for row in rows] == [["KEY", "STATE"], ["done", "free"], ["job", "running"], ["old", "original"]]
    assert rows[2][2:4] == [socket.gethostname(), str(run.guard.pid)]
    assert re.fullmatch(r"\d+ s", rows[2][4]) and rows[2][6].endswith("-01-01 00:00:00 UTC")
