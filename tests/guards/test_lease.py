"""The lease, when hosts contend for it and when Redis or the way to it fails."""

import os
import re
import signal
import time

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import scripts

from lab.redis_servers import FaultyProxy, RedisServer
from lab.waiting import wait_for
from support.guards import is_alive, local_history, paused, vanish, wait_until_gone

pytestmark = pytest.mark.redis
YEARLY = "--schedule=0 0 1 1 *"


@pytest.fixture
def proxy(server):
    with FaultyProxy(server.port) as proxy:
        yield proxy


def history(redis, prefix):
    lines = (redis.hget(f"{prefix}{{{prefix}job}}:state", "history") or "").splitlines()
    return [line.split("\t")[0].removeprefix("outcome=") for line in lines]


@pytest.mark.parametrize("left_behind", [None, "1000000000"])
def test_fifty_contenders_give_one_winner(cronlock, redis, prefix, left_behind):
    if left_behind:
        redis.set(f"{prefix}job", left_behind)
    started = [cronlock.start(wait=False) for _ in range(50)]
    wait_for(lambda: sum(process.poll() == 200 for process, _ in started) == 49, "49 to lose", timeout=120)
    [(winner, folder)] = [(process, folder) for process, folder in started if process.poll() is None]
    (folder / "finish").touch()
    assert winner.wait(30) == 0
    assert [each for _, each in started if (each / "job").exists()] == [folder]
    assert not redis.exists(f"{prefix}job")


def test_fences_rise_and_are_at_least_redis_time(cronlock, redis, prefix):
    def fence():
        return int(cronlock.run("printenv", "CRONLOCK_FENCE").stdout)

    assert redis.time()[0] * 1000 <= fence() < fence()
    redis.hset(f"{prefix}{{{prefix}job}}:state", "fence", 9_000_000_000_000)
    assert fence() == 9_000_000_000_001


@pytest.mark.parametrize("script", [scripts.ACQUIRE, scripts.RENEW, scripts.RELEASE], ids=lambda each: each.heading)
def test_a_lost_reply_changes_nothing(cronlock, proxy, redis, prefix, script):
    proxy.lose_replies(script.heading, count=2)
    run = cronlock.start(YEARLY, port=proxy.port, reconnect_backoff=0, exit_code=3)
    wait_for(lambda: script is scripts.RELEASE or proxy.lost_replies == 2, "the replies to be lost")
    assert (run.finish(), run.errors, proxy.lost_replies) == (3, "", 2)
    assert (history(redis, prefix), redis.exists(f"{prefix}job")) == (["failed"], 0)
    assert cronlock.run(YEARLY, "true").returncode == 200


def test_a_repeated_reset_does_not_stop_the_next_holder(cronlock, proxy, redis, prefix):
    redis.set(f"{prefix}job", 9_000_000_000)
    proxy.lose_replies(scripts.RESET.heading, count=2)
    reset = cronlock.spawn("--reset", port=proxy.port, reconnect_backoff=3)
    wait_for(lambda: proxy.lost_replies == 2, "the replies to be lost")
    run = cronlock.start()
    assert reset.wait(30) == 200
    assert redis.ttl(f"{prefix}job") > 10 and run.finish() == 0


@pytest.mark.parametrize("fault", ["refused", "stalled", "guard frozen", "guard and watchdog frozen"])
def test_a_holder_that_cannot_renew_is_gone_before_its_lease(cronlock, proxy, redis, prefix, fault):
    run = cronlock.start(first="trap 'touch warned' TERM", port=proxy.port, lease=8)

    def either_has_ended():
        return not redis.exists(f"{prefix}job") or not is_alive(run.job)

    if "frozen" in fault:
        with paused(run.guard.pid):
            run.guard.send_signal(signal.SIGSTOP)  # So that it still needs waking after the pause.
            os.kill(run.watchdog, signal.SIGSTOP if "watchdog" in fault else 0)
            wait_for(either_has_ended, "the lease or the job to end")
    else:
        proxy.refuse() if fault == "refused" else proxy.stall()
        wait_for(either_has_ended, "the lease or the job to end")
    assert not is_alive(run.job) and (run.folder / "warned").exists()
    proxy.heal()
    assert run.wait() == 137 and "lock was lost or could not be renewed" in run.errors


def test_an_outage_shorter_than_the_lease_costs_nothing(cronlock, proxy, redis, prefix):
    run = cronlock.start(port=proxy.port, lease=30, exit_code=6, reconnect_attempts=0)
    proxy.refuse()
    wait_for(lambda: redis.ttl(f"{prefix}job") < 26, "two renewals to be missed")
    proxy.heal()
    wait_for(lambda: redis.ttl(f"{prefix}job") > 27, "a renewal")
    assert (run.finish(), run.errors) == (6, "")


def test_the_exit_code_survives_a_redis_that_never_comes_back(cronlock, proxy):
    run = cronlock.start(port=proxy.port, lease=6, exit_code=6)
    proxy.refuse()
    assert run.finish() == 6 and "its lock stays until it expires" in run.errors


def test_the_wait_to_release_the_lock_is_no_part_of_the_run(cronlock, proxy, layout):
    run = cronlock.start("--name=cut-off", port=proxy.port, lease=6)
    proxy.refuse()
    run.wait()
    [recorded] = local_history(layout, "cronlock", "cut-off", "job")
    assert time.time() - recorded.ended > 4  # The guard goes on asking Redis for nearly a whole lease.
    said = re.search(r"was stopped after (\d+) s", run.errors)
    assert int(said[1]) == pytest.approx(recorded.ended - recorded.started, abs=0.51)


def test_on_loss_continue_lets_the_job_run_on(cronlock, proxy, redis, prefix):
    run = cronlock.start(port=proxy.port, lease=2, on_loss="continue", exit_code=6)
    proxy.refuse()
    wait_for(lambda: not redis.exists(f"{prefix}job"), "the lease to run out")
    successor = cronlock.start()
    proxy.heal()
    assert run.finish() == 6
    assert cronlock.run("true").returncode == 200 and is_alive(successor.job)


def test_a_holder_whose_lock_is_taken_stops_and_leaves_it_alone(cronlock, redis, prefix):
    run = cronlock.start()
    redis.set(f"{prefix}job", 9_000_000_000)
    assert run.wait() == 128 + signal.SIGTERM
    assert (redis.get(f"{prefix}job"), history(redis, prefix)) == ("9000000000", ["lock_lost"])


@pytest.mark.parametrize("lost", [["job"], ["state"], ["job", "state"]])
def test_a_holder_takes_back_what_redis_lost_with_its_tick_and_fence(cronlock, redis, prefix, lost):
    keys = {"job": f"{prefix}job", "state": f"{prefix}{{{prefix}job}}:state"}
    run = cronlock.start(YEARLY, first="echo $CRONLOCK_FENCE >fence")
    redis.delete(*(keys[name] for name in lost))
    wait_for(lambda: redis.exists(*keys.values()) == 2, "the keys to come back")
    assert int(redis.hget(keys["state"], "fence")) == run.announced("fence")
    assert run.finish() == 0
    assert cronlock.run(YEARLY, "true").returncode == 200


@pytest.mark.parametrize("arguments", [["echo", "ran"], ["--status", "job"], ["--reset"]])
def test_a_state_of_a_later_version_is_refused(cronlock, redis, prefix, arguments):
    redis.hset(f"{prefix}{{{prefix}job}}:state", "version", 2)
    done = cronlock.run(*arguments)
    assert (done.returncode, done.stdout) == (201, "")
    assert f"{prefix}job has format version 2" in done.stderr and "upgrade the guards" in done.stderr


def test_a_lock_that_vanishes_early_is_not_handed_to_a_newcomer(cronlock, proxy, redis, prefix):
    state = f"{prefix}{{{prefix}job}}:state"
    run = cronlock.start(port=proxy.port)
    proxy.refuse()  # Or the holder could put the lock back before the newcomer has looked.
    redis.delete(f"{prefix}job")
    newcomer = cronlock.spawn("true")
    wait_for(lambda: newcomer.poll() is not None or redis.hget(state, "expires_at") == "0", "the newcomer to ask")
    assert newcomer.poll() is None and not redis.exists(f"{prefix}job")
    proxy.heal()
    assert newcomer.wait(30) == 200 and is_alive(run.job)


def test_a_guard_stuck_in_a_call_still_stands_in_for_its_dead_watchdog_in_time(cronlock, proxy, redis, prefix):
    # With three addresses that hang, a renewal would last until after the lease.
    hosts = ",".join(f"{name}:{proxy.port}" for name in ("127.0.0.1", "127.1", "127.0.1"))
    work = "echo $$ >daemon; while [ ! -e finish ]; do touch worked; sleep 0.05; done"
    run = cronlock.start(first=f"trap '' TERM; setsid sh -c '{work}' >/dev/null 2>&1 &", host=hosts, lease=10)
    daemon = run.announced("daemon")
    wait_for(lambda: redis.pttl(f"{prefix}job") < 9000, "the lease to age")
    wait_for(lambda: redis.pttl(f"{prefix}job") > 9000, "a renewal")
    wait_for(lambda: redis.pttl(f"{prefix}job") < 9000, "its reply to have reached the guard")
    proxy.stall()
    # Renewals begin with 8, 5 and 2 s left, and the watchdog would kill the job with 1 s left.
    wait_for(lambda: redis.pttl(f"{prefix}job") < 1800, "the last renewal to be under way")
    os.kill(run.watchdog, signal.SIGKILL)
    (seconds, microseconds), left = redis.pipeline().time().pttl(f"{prefix}job").execute()
    assert left > 1000, "the watchdog was killed too late: it may have stopped the job itself"
    lease_ends = seconds + microseconds / 1e6 + left / 1000
    wait_until_gone(daemon)
    # By the daemon's own mark, as a busy machine may not let this test look until the lease is over.
    assert (run.folder / "worked").stat().st_mtime < lease_ends


def test_a_crashed_holder_needs_no_person_and_is_recorded(cronlock, redis, prefix):
    run = cronlock.start(lease=4)
    vanish(run.guard.pid)
    wait_until_gone(run.job)
    wait_for(lambda: cronlock.run("true").returncode == 0, "the lease to run out")
    assert history(redis, prefix) == ["lock_lost", "ran"]


@pytest.mark.parametrize("empty", [True, False], ids=["empty", "from an old snapshot"])
def test_after_a_restart_the_holder_comes_before_a_newcomer(cronlock_for, prefix, empty):
    with RedisServer() as server:
        cronlock = cronlock_for(port=server.port)
        earlier = cronlock.start()
        server.client.save()
        earlier.finish()
        run = cronlock.start(exit_code=6)
        server.restart(empty)
        done = cronlock.run("echo", "overlap")
        assert (done.returncode, done.stdout) == (200, "")
        assert (run.finish(), server.client.exists(f"{prefix}job")) == (6, 0)


def test_a_full_redis_still_renews_and_releases(cronlock_for, prefix):
    with RedisServer() as server:
        cronlock = cronlock_for(port=server.port, lease=30)
        run = cronlock.start(exit_code=6)
        server.client.config_set("maxmemory", 1)
        server.client.expire(f"{prefix}job", 10)
        wait_for(lambda: server.client.ttl(f"{prefix}job") > 10, "a renewal")
        assert (run.finish(), run.errors, server.client.exists(f"{prefix}job")) == (6, "", 0)
        done = cronlock.run("echo", "ran")
        assert (done.returncode, done.stdout) == (201, "") and "maxmemory" in done.stderr


def test_min_replicas_is_a_condition_and_a_refusal_gives_the_tick_back(cronlock, redis, prefix):
    done = cronlock.run(YEARLY, "echo", "ran", min_replicas=1, reconnect_attempts=0)
    assert (done.returncode, done.stdout) == (201, "") and "0 replicas confirmed" in done.stderr
    assert cronlock.run(YEARLY, "echo", "ran").stdout == "ran\n"
