import json
import re
import socket
import time

import pytest

from lab.redis_servers import RedisServer
from support.guards import free_port
from support.release import clock_at

pytestmark = pytest.mark.redis
YEARLY = "--schedule=0 0 1 1 *"


def test_help_and_version_need_no_redis(cronlock):
    assert cronlock.run("--help", port="nonsense").stdout.startswith("Usage: cronlock")
    assert cronlock.run("--version", port="nonsense").stdout.startswith("cronlock (ops.cronlock) 2.")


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


def test_the_wait_for_redis_is_no_skew(cronlock, redis):
    redis.client_pause(4000)
    done = cronlock.run(YEARLY, "echo", "ran", max_skew=1)
    assert (done.stdout, done.stderr) == ("ran\n", "")


@pytest.mark.faketime
@pytest.mark.parametrize("skew", [-5, 5])
def test_a_skewed_host_claims_nothing_however_long_redis_takes(cronlock, redis, prefix, skew):
    redis.client_pause(5000)
    done = cronlock.run(YEARLY, "echo", "ran", max_skew=3, **clock_at(time.time() + skew))
    assert (done.returncode, done.stdout, redis.keys(f"{prefix}*")) == (201, "", [])
    assert f"clock is {skew:+} s from Redis's" in done.stderr


@pytest.mark.parametrize(
    ("command", "exit_code", "forbidden", "denied"),
    [("INFO", 0, "forbids INFO inside scripts", "grant +info"), ("TIME", 201, "forbids TIME inside", "grant +time")],
)
def test_a_grant_is_advised_only_where_it_can_help(cronlock_for, command, exit_code, forbidden, denied):
    with RedisServer("--rename-command", command, "hidden") as server:
        done = cronlock_for(port=server.port).run("--check")
    said = done.stdout + done.stderr
    assert done.returncode == exit_code and forbidden in said and "grant" not in said
    with RedisServer() as server:
        server.client.execute_command("ACL", "SETUSER", "default", f"-{command}")
        done = cronlock_for(port=server.port).run("--check")
    assert done.returncode == exit_code and denied in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (["--status", "pg", "--json"], ["pg"]),
        (["--status", "a", "--json", "b", "--", "--c"], ["--c", "a", "b"]),
        (["--json", "--status", "--", "pg", "--json"], ["--json", "pg"]),
    ],
)
def test_a_flag_may_follow_a_key_until_two_dashes(cronlock, arguments, keys):
    assert [lock["key"] for lock in json.loads(cronlock.run(*arguments).stdout)["locks"]] == keys


@pytest.mark.parametrize("action", ["--check", "--settings", "--status"])
def test_every_inspection_reads_its_late_flags(cronlock, action):
    assert "db 3" in json.loads(cronlock.run(action, "pg", "--db=3", "--json").stdout)["redis"]
    assert "unknown flag --jsno" in cronlock.run(action, "pg", "--jsno").stderr


def test_a_command_keeps_its_own_flags(cronlock):
    assert cronlock.run("echo", "--status", "--json").stdout == "--status --json\n"


def test_status_tells_a_key_that_was_never_used_from_a_free_one(cronlock):
    cronlock.run("true")
    rows = [line.split()[:2] for line in cronlock.run("--status", "job", "typo").stdout.splitlines()[1:]]
    assert rows == [["job", "free"], ["typo", "unused"]]
    locks = json.loads(cronlock.run("--status", "job", "typo", "--json").stdout)["locks"]
    assert [(lock["state"], lock["used"]) for lock in locks] == [("free", True), ("free", False)]


def test_check_fails_without_redis(cronlock):
    done = cronlock.run("--check", port=free_port())
    assert done.returncode == 201 and "cannot reach Redis" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--appendonly", "yes"], []),
        (["--maxmemory-policy", "volatile-lru", "--appendonly", "no"], ["volatile-lru", "appendonly"]),
    ],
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
