"""The cases of docs/guarantees.md in which a job does overlap or a tick does run twice, and what helps in each."""

import signal

import pytest

from lab.redis_servers import FaultyProxy, RedisServer
from lab.waiting import wait_for
from support.guards import helper, is_alive, paused, vanish, wait_until_gone

pytestmark = pytest.mark.redis
YEARLY = "--schedule=0 0 1 1 *"
NOTE_FENCE = "echo $CRONLOCK_FENCE >fence"


def test_a_process_outside_the_group_outlives_a_guard_that_is_killed_with_its_watchdog(cronlock):
    run = cronlock.start("--lock-children", first=helper("daemon", "setsid"), lease=4)
    daemon = run.announced("daemon")
    vanish(run.guard.pid)
    wait_until_gone(run.job)
    wait_for(lambda: cronlock.run("true").returncode == 0, "the next run")
    assert is_alive(daemon)


@pytest.mark.parametrize("fault", ["flush", "eviction", "reset"])
def test_a_holder_that_is_cut_off_overlaps_the_next_run_until_it_hears(cronlock, server, prefix, fault):
    with FaultyProxy(server.port) as proxy:
        first = cronlock.start(first=NOTE_FENCE, port=proxy.port, lease=120)
        proxy.refuse()
        if fault == "flush":
            server.client.delete(*server.client.keys(f"{prefix}*"))
        elif fault == "eviction":
            server.client.delete(f"{prefix}job")
        else:
            cronlock.run("--reset")
            wait_for(lambda: not server.client.exists(f"{prefix}job"), "the reset to free the lock")
        second = cronlock.start(first=NOTE_FENCE)
        assert is_alive(first.job) and second.announced("fence") > first.announced("fence")
        proxy.heal()
        assert first.wait() == 128 + signal.SIGTERM and is_alive(second.job)


def test_a_paused_machine_wakes_beside_the_next_run_which_has_the_higher_fence(cronlock, redis, prefix):
    first = cronlock.start(first=f"trap '' TERM; {NOTE_FENCE}", lease=4)
    with paused(first.guard.pid):
        # The job is let go first, as the watchdog kills it at once.
        with paused(first.job, first.watchdog):
            wait_for(lambda: not redis.exists(f"{prefix}job"), "the lease to run out")
            second = cronlock.start(first=NOTE_FENCE)
            assert is_alive(first.job) and second.announced("fence") > first.announced("fence")
        wait_until_gone(first.job)
    assert first.wait() == 128 + signal.SIGKILL and is_alive(second.job)


@pytest.mark.parametrize(("min_replicas", "old_side_prints"), [(0, "ran\n"), (1, "")])
def test_after_a_promotion_by_hand_both_sides_run_unless_a_replica_must_confirm(
    cronlock_for, min_replicas, old_side_prints
):
    with RedisServer() as master, RedisServer("--replicaof", "127.0.0.1", master.port) as replica:
        wait_for(lambda: replica.is_replica_of(master), "the replica to follow")
        replica.client.execute_command("REPLICAOF", "NO", "ONE")
        cronlock_for(port=replica.port).start()
        old_side = cronlock_for(port=master.port, min_replicas=min_replicas, reconnect_attempts=0)
        assert old_side.run("echo", "ran").stdout == old_side_prints
