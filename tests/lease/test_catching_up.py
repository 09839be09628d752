"""Late starts and reruns, sent straight to Redis: single steps. catch_up_model.py mixes them."""

import pytest

from lease.timed_redis import LEASE_MS, Caller

pytestmark = pytest.mark.redis


def late(redis, tick, reruns=False):
    caller = Caller(redis, tick)
    caller.request |= {"catches_up": True, "is_late": True, "reruns": reruns, "host_time": redis.now}
    return caller


def tick_with_proof(redis):
    assert late(redis, redis.seconds - 1).acquire()["verdict"] == "unproven"
    redis.pass_time(60_000)
    return redis.seconds - 1


def test_a_tick_counts_as_failed_after_its_third_loss(redis):
    tick = tick_with_proof(redis)
    for attempt in (1, 2, 3):
        assert late(redis, tick, reruns=True).acquire()["attempt"] == attempt
        redis.pass_time(LEASE_MS)
    assert [late(redis, tick, reruns=True).acquire()["verdict"] for _ in range(2)] == ["given_up", "claimed"]
    assert redis.status()["history"].splitlines()[-1].startswith("outcome=failed")


def test_a_reset_rules_out_a_rerun(redis):
    tick = tick_with_proof(redis)
    late(redis, tick, reruns=True).acquire()
    redis.pass_time(LEASE_MS)
    Caller(redis).reset()
    assert late(redis, tick, reruns=True).acquire()["verdict"] == "claimed"


def test_a_lost_tick_that_a_person_has_run_again_gets_no_rerun(redis):
    """On a host that has a later tick already, as in a rollout half done, the person's run opens nothing."""
    tick = tick_with_proof(redis)
    late(redis, tick, reruns=True).acquire()
    redis.pass_time(LEASE_MS)
    by_hand = Caller(redis, tick)
    by_hand.request |= {"is_asked_for": True, "is_again": True}
    assert by_hand.acquire()["verdict"] == "granted"
    by_hand.release()
    assert late(redis, tick, reruns=True).acquire()["verdict"] == "claimed"


def waiter(redis, tick, reruns=False):
    caller = late(redis, tick, reruns)
    caller.request["is_unstarted"] = True
    return caller


def test_a_waiter_that_vanishes_costs_neither_its_tick_nor_an_attempt(redis):
    tick = tick_with_proof(redis)
    waiters = [waiter(redis, tick, reruns=True) for _ in range(5)]
    for caller in waiters:
        assert caller.acquire()["attempt"] == 1
        redis.pass_time(LEASE_MS)
    assert waiters[0].renew(is_unstarted=False)["verdict"] == "lost"
    assert "outcome=failed" not in redis.status()["history"]


def test_a_repeated_request_does_not_undo_the_start(redis):
    tick = tick_with_proof(redis)
    caller = waiter(redis, tick)
    caller.acquire()
    caller.renew(is_unstarted=False)
    caller.renew()
    redis.pass_time(LEASE_MS)
    assert caller.acquire()["verdict"] == "granted"
    redis.pass_time(LEASE_MS)
    assert waiter(redis, tick).acquire()["verdict"] == "claimed"


def test_a_snapshot_from_before_the_start_frees_no_tick(redis):
    tick = tick_with_proof(redis)
    caller = waiter(redis, tick)
    caller.acquire()
    snapshot = redis.snapshot()
    caller.renew(is_unstarted=False)
    redis.fail_over(snapshot)
    redis.pass_time(LEASE_MS)
    on_time = waiter(redis, tick)
    on_time.request["is_late"] = False
    assert on_time.acquire()["verdict"] == "claimed"
