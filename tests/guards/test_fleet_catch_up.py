"""cronlock's late starts, reruns and groups, with real processes and a real Redis."""

import json
import os
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from lab.redis_servers import RedisServer
from lab.waiting import wait_for
from support.guards import children_of, helper, install_guards, paused, vanish, wait_until_gone
from support.release import clock_at

pytestmark = pytest.mark.redis
HOUR = 3600
TICK = (int(time.time()) // 86400 + 2) * 86400
LATE = TICK + HOUR
DAILY = ("--name=bill", "--key=job", "--schedule=0 0 * * *", "--timezone=UTC", "--catch-up=21600")
SHOW = ("sh", "-c", "echo $CRONLOCK_TICK $CRONLOCK_ATTEMPT")


@pytest.fixture
def layout(tmp_path):
    """Each test has journals of its own."""
    return install_guards(tmp_path / "guards", os.environ.get("GUARD_VENV"))


def installed(guard, *flags):
    """A host that has had the job, and a Redis that has had its proof, since before the tick."""
    guard.env["CRONLOCK_MAX_SKEW"] = "0"
    assert guard.run("--prepare", "--json", "--", "job", **clock_at(TICK - HOUR)).returncode == 0
    guard.argv = [*guard.argv, *DAILY, *flags]
    assert guard.run(*SHOW, **clock_at(TICK - HOUR)).stdout == ""
    return guard


def status(cronlock_for, server):
    return json.loads(cronlock_for(port=server.port).run("--status", "--json", "job").stdout)["locks"][0]


def test_a_tick_starts_late_once_and_then_needs_no_redis(cronlock):
    guard = installed(cronlock)
    by_hand = guard.run(*SHOW, now="yes", **clock_at(LATE))
    assert (by_hand.returncode, "--missed" in by_hand.stderr) == (200, True)
    assert guard.run(*SHOW, **clock_at(LATE)).stdout == f"{TICK} 1\n"
    again = guard.run(*SHOW, port="not read", **clock_at(LATE + 300))
    assert (again.returncode, again.stdout, again.stderr) == (0, "", "")


def test_without_proof_a_tick_is_missed_once_and_a_person_can_run_it(cronlock, redis, prefix):
    guard = installed(cronlock)
    redis.delete(*redis.keys(prefix + "*"))
    late = guard.run(*SHOW, **clock_at(LATE))
    assert (late.returncode, late.stdout, "cannot tell whether" in late.stderr) == (200, "", True)
    assert guard.run(*SHOW, **clock_at(LATE + 300)).stderr == ""
    assert guard.run("--missed", *SHOW, **clock_at(LATE)).stdout == f"{TICK} 1\n"
    assert guard.run("--missed", *SHOW, **clock_at(LATE)).returncode == 200


@pytest.mark.parametrize(("append_only", "output"), [("yes", f"{TICK} 1\n"), ("no", "")], ids=["aof", "snapshot"])
def test_only_an_append_only_file_carries_the_proof_over_a_restart(cronlock_for, append_only, output):
    with RedisServer("--appendonly", append_only) as server:
        guard = installed(cronlock_for(port=server.port))
        server.client.save()
        server.restart(empty=False)
        late = guard.run(*SHOW, **clock_at(LATE))
        assert (late.stdout, "cannot tell whether" in late.stderr) == (output, not output)


def test_a_tick_whose_host_vanished_starts_again(cronlock, cronlock_for, server):
    guard = installed(cronlock, "--rerun-if-lost", "--lease=3")
    run = guard.start(**clock_at(LATE))
    assert status(cronlock_for, server)["holder"]["tick"] == TICK
    assert guard.run(*SHOW, **clock_at(LATE)).stdout == ""
    vanish(run.guard.pid)
    Path(run.folder, "finish").touch()
    wait_for(lambda: status(cronlock_for, server)["vanished"], "the lease to end")
    assert guard.run(*SHOW, **clock_at(LATE + 300)).stdout == f"{TICK} 2\n"


def test_members_of_a_group_take_turns(cronlock, cronlock_for, server):
    first = cronlock.start("--name=dump", "--lock-group=db", key="dump")
    second, folder = cronlock.start("--name=vacuum", "--lock-group=db", wait=False)
    wait_for(lambda: (status(cronlock_for, server)["holder"] or {}).get("phase") == "group", "the second to wait")
    assert not (folder / "job").exists()
    (folder / "finish").touch()
    assert (first.finish(), second.wait(30)) == (0, 0)
    assert "\tjob=vacuum\n" in status(cronlock_for, server)["successes"]


def test_a_grant_that_comes_after_the_window_is_given_back(cronlock, cronlock_for, server, tmp_path):
    guard = installed(cronlock)
    slow_config = tmp_path / "slow.conf"
    slow_config.write_text("sleep 5\n")
    late = guard.run(*SHOW, config=slow_config, **clock_at(TICK + 6 * HOUR - 4))
    assert (late.returncode, late.stdout, "was over when Redis answered" in late.stderr) == (200, "", True)
    lock = status(cronlock_for, server)
    assert (lock["state"], lock["ticks"]) == ("free", [])


def test_a_host_that_lost_its_journal_leaves_a_late_tick_to_the_others(cronlock, cronlock_for, server, layout):
    guard = installed(cronlock)
    state = Path(layout.state, str(os.geteuid()))
    shutil.rmtree(state)
    state.mkdir()
    for launch in (guard.run(*SHOW, **clock_at(LATE + delay)) for delay in (0, 300)):
        assert (launch.returncode, launch.stdout, launch.stderr) == (0, "", "")
    assert status(cronlock_for, server)["ticks"] == []
    assert guard.run(*SHOW, **clock_at(LATE + 24 * HOUR)).stdout == f"{TICK + 24 * HOUR} 1\n"


@pytest.fixture
def dump(cronlock_for, server):
    """Another member of the group, which has its turn."""
    return cronlock_for(port=server.port, key="dump").start("--name=dump", "--lock-group=db")


def test_a_member_that_gives_up_names_the_holder_and_gives_its_tick_back(cronlock, cronlock_for, server, dump):
    guard = installed(cronlock, "--lock-group=db")
    late = guard.run(*SHOW, **clock_at(TICK + 6 * HOUR - 9))
    assert (late.returncode, late.stdout) == (200, "")
    lock = status(cronlock_for, server)
    assert (lock["state"], lock["ticks"]) == ("free", [])
    assert lock["history"].startswith("outcome=skipped")
    assert "note=its group 'db' is held by job 'dump'" in lock["history"]


def waiting_member(guard, cronlock_for, server):
    process = guard.spawn("touch", "started", **clock_at(LATE))
    wait_for(lambda: (status(cronlock_for, server)["holder"] or {}).get("phase") == "group", "the member to wait")
    return process


def test_a_member_that_vanishes_while_it_waits_leaves_its_tick(cronlock, cronlock_for, server, dump):
    guard = installed(cronlock, "--lock-group=db", "--lease=3")
    member = waiting_member(guard, cronlock_for, server)
    [sleep] = children_of(*children_of(member.pid))
    vanish(member.pid)
    with suppress(ProcessLookupError):
        os.kill(sleep, signal.SIGKILL)
    dump.finish()
    wait_for(lambda: status(cronlock_for, server)["vanished"], "the lease to end")
    assert guard.run(*SHOW, **clock_at(LATE + 300)).stdout == f"{TICK} 1\n"


def test_a_member_that_vanishes_after_its_start_keeps_its_tick(cronlock, cronlock_for, server):
    guard = installed(cronlock, "--lock-group=db", "--lease=3")
    run = guard.start(**clock_at(LATE))
    vanish(run.guard.pid)
    Path(run.folder, "finish").touch()
    wait_for(lambda: status(cronlock_for, server)["vanished"], "the lease to end")
    assert guard.run(*SHOW, **clock_at(LATE + 300)).stdout == ""


@pytest.mark.parametrize("group_on_waking", ["held", "free"])
def test_a_member_that_loses_its_lease_while_it_waits_gives_its_tick_back(
    cronlock, cronlock_for, server, dump, group_on_waking
):
    guard = installed(cronlock, "--lock-group=db", "--lease=3")
    member = waiting_member(guard, cronlock_for, server)
    with paused(member.pid):
        wait_for(lambda: status(cronlock_for, server)["state"] == "free", "the lease to end")
        if group_on_waking == "free":
            dump.finish()
    member.wait(30)
    dump.finish()
    assert "outcome=missed" in status(cronlock_for, server)["history"]
    assert not (guard.folder / "started").exists()
    assert guard.run(*SHOW, **clock_at(LATE + 300)).stdout == f"{TICK} 1\n"


def test_a_job_that_loses_the_lease_of_its_group_is_stopped(cronlock_for, server, redis, prefix, dump):
    redis.set(f"{prefix}\\group:db", int(time.time()) + HOUR)
    dump.wait()
    wait_until_gone(dump.job)
    lock = json.loads(cronlock_for(port=server.port).run("--status", "--json", "dump").stdout)["locks"][0]
    assert (lock["state"], lock["history"].split()[0]) == ("free", "outcome=lock_lost")


def test_the_message_about_a_stuck_job_names_a_background_process(cronlock, cronlock_for, server):
    cronlock.env["CRONLOCK_MAX_SKEW"] = "0"
    cronlock.argv += ["--name=poll", "--schedule=* * * * *", "--alert-after=2"]
    run = cronlock.start("--lock-children", first=helper("worker"), **clock_at(TICK + 5))
    (run.folder / "finish-leader").touch()
    wait_for(lambda: status(cronlock_for, server)["holder"]["phase"] == "background", "the command to end")
    errors = "".join(cronlock.run("true", **clock_at(TICK + 5 + 60 * minute)).stderr for minute in (1, 2, 3))
    assert ("is stuck" in errors, "release_on_exit" in errors) == (True, True)


def test_without_info_there_is_a_warning_and_no_late_start(cronlock_for):
    with RedisServer() as server:
        server.client.execute_command("ACL", "SETUSER", "default", "-info")
        guard = cronlock_for(port=server.port)
        for action in (["--check"], ["--prepare", "job"]):
            [warning] = json.loads(guard.run("--json", *action).stdout)["warnings"]
            assert ("INFO" in warning, "catch_up" in warning) == (True, True)
        late = installed(guard).run(*SHOW, **clock_at(LATE))
        assert (late.stdout, "does not answer INFO" in late.stderr) == ("", True)
