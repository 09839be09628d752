"""Single steps of the lease, sent straight to Redis."""

import pytest

from lease.timed_redis import KEYS, LEASE_MS, LOCK, STATE, Caller

pytestmark = pytest.mark.redis


def holder(redis, tick=None, **options):
    caller = Caller(redis, tick, **options)
    assert caller.acquire()["verdict"] == "granted"
    return caller


def verdict_for(redis, tick=None, **options):
    return Caller(redis, tick, **options).acquire()["verdict"]


def outcomes(redis):
    return [line.split("\t")[0].removeprefix("outcome=") for line in redis.status()["history"].splitlines()]


def test_a_lease_lasts_from_its_last_renewal_and_no_longer(redis):
    first = holder(redis)
    redis.pass_time(LEASE_MS - 10)
    assert first.renew()["verdict"] == "renewed"
    redis.pass_time(LEASE_MS - 10)
    assert verdict_for(redis) == "held"
    redis.pass_time(10)
    holder(redis)
    assert (first.renew()["verdict"], outcomes(redis)) == ("lost", ["lock_lost"])


def test_a_late_release_leaves_the_next_holder_alone(redis):
    first = holder(redis)
    redis.pass_time(LEASE_MS)
    second = holder(redis)
    first.release()
    assert redis.status()["holder"]["fence"] == second.request["fence"]


def test_a_renewal_that_arrives_after_the_release_takes_nothing(redis):
    first = holder(redis)
    first.release()
    assert (first.renew()["verdict"], first.acquire()["verdict"]) == ("lost", "claimed")
    assert redis.status()["state"] == "free"


def test_a_fence_rises_when_the_clock_is_set_back(redis):
    first = holder(redis)
    first.release()
    redis.now -= 60_000
    assert holder(redis).request["fence"] == first.request["fence"] + 1


def test_a_fence_rises_when_the_state_is_lost(redis):
    first = holder(redis)
    redis.client.delete(*KEYS)
    assert holder(redis).request["fence"] > first.request["fence"]


def test_a_clock_that_is_set_back_does_not_prolong_the_wait_after_a_loss(redis):
    holder(redis)
    redis.client.delete(LOCK)
    assert verdict_for(redis) == "settling"
    redis.now -= 60_000
    assert verdict_for(redis) == "granted"


def test_the_state_expires_when_it_is_not_used(redis):
    holder(redis).release()
    redis.pass_time(7 * 86_400_000 - 10)
    assert redis.status()["used"]
    redis.pass_time(10)
    assert not redis.status()["used"]


def test_a_repeated_request_gets_the_same_answer_and_a_whole_lease(redis):
    caller = Caller(redis, 60)
    first = caller.acquire()
    redis.pass_time(5000)
    assert (caller.acquire(), redis.status()["holder"]["expires_in"]) == (first, (LEASE_MS - 1) / 1000)
    caller.release()
    caller.release()
    assert outcomes(redis) == ["ran"]


def test_the_last_thousand_ticks_are_kept_in_any_order(redis):
    redis.client.hset(STATE, "ticks", "".join(f"{tick} " for tick in range(2000, 1000, -1)))
    holder(redis, 100).release()
    assert [verdict_for(redis, tick) for tick in (100, 1001, 1999, 2000)] == [*["claimed"] * 3, "granted"]


def test_the_last_fifty_records_and_the_last_success_are_kept(redis):
    for outcome in ["ran"] + ["failed"] * 50:
        holder(redis).release(outcome)
    assert outcomes(redis) == ["failed"] * 50 and redis.status()["success"].startswith("outcome=ran")


def test_a_skipped_tick_counts_once_and_skips_share_a_record(redis):
    holder(redis, 60)
    second = Caller(redis, 120)
    replies = [caller.acquire() for caller in (second, second, Caller(redis, 120), Caller(redis, 180))]
    assert [(reply["skips"], reply["is_counted"]) for reply in replies] == [(1, True), (1, True), (1, False), (2, True)]
    assert outcomes(redis) == ["skipped"]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ({}, {}, "grace"),
        ({}, {"tick": 60}, "grace"),
        ({"tick": 60}, {}, "grace"),
        ({"by_hand": True}, {"by_hand": True}, "grace"),
        ({"tick": 60}, {"tick": 120}, "granted"),
        ({"tick": 60}, {"by_hand": True}, "granted"),
        ({"by_hand": True}, {"tick": 60}, "granted"),
    ],
)
def test_the_grace_period_holds_where_no_tick_tells_runs_apart(redis, first, second, verdict):
    holder(redis, grace=40, **first).release()
    assert verdict_for(redis, **second) == verdict


def test_a_tick_that_meets_the_original_counts_as_run(redis):
    redis.client.set(LOCK, redis.seconds + 100)
    assert [verdict_for(redis, tick) for tick in (60, 120)] == ["grace", "held"]
    redis.client.delete(LOCK)
    assert [verdict_for(redis, tick) for tick in (60, 120, 180)] == ["claimed", "claimed", "granted"]


def test_a_finished_tick_keeps_the_original_out_only_for_the_grace_period(redis):
    """The original knows nothing of claims, and starts whenever it finds no lock."""
    holder(redis, tick=60, grace=40).release()
    redis.pass_time(39_000)
    assert redis.client.exists(LOCK)
    redis.pass_time(3_000)
    assert not redis.client.exists(LOCK) and verdict_for(redis, tick=60) == "claimed"


@pytest.mark.parametrize("lost", [[LOCK], KEYS], ids=["lock", "lock and state"])
def test_a_forgotten_holder_gives_way_to_the_original(redis, lost):
    first = holder(redis)
    redis.client.delete(*lost)
    redis.client.set(LOCK, redis.seconds + 100)
    assert first.renew()["verdict"] == "lost"
    first.release()
    assert redis.status()["state"] == "original"


def test_a_reset_leaves_the_holder_ten_seconds(redis):
    first = holder(redis)
    Caller(redis).reset()
    assert (first.renew(), verdict_for(redis)) == ({"verdict": "revoked", "left": 9.999}, "held")
    redis.pass_time(10_000)
    assert verdict_for(redis) == "granted"


def test_a_run_that_was_reset_is_not_granted_again_and_leaves_no_grace_period(redis):
    first = holder(redis, grace=40)
    Caller(redis).reset()
    assert first.acquire()["verdict"] == "grace"
    first.release()
    assert verdict_for(redis) == "granted"


def test_a_repeated_reset_spares_the_next_holder(redis):
    operator = Caller(redis)
    operator.reset()
    first = holder(redis)
    operator.reset()
    assert first.renew()["verdict"] == "renewed"


def test_a_release_claims_its_tick_again_if_redis_has_lost_it(redis):
    first = holder(redis, 60)
    redis.client.delete(*KEYS)
    first.release()
    assert verdict_for(redis, 60) == "claimed"


def test_a_release_into_an_empty_state_does_not_vouch_for_the_time_since_its_run_began(redis):
    frozen = holder(redis, 60)
    redis.pass_time(LEASE_MS)
    holder(redis, 120).release()
    redis.client.delete(*KEYS)
    frozen.release("lock_lost")
    assert redis.status()["whole_since"] is None


@pytest.mark.parametrize("loss", ["eviction", "restart", "failover"])
def test_after_a_loss_a_newcomer_waits_five_seconds(redis, loss):
    empty = redis.snapshot()
    holder(redis)
    if loss == "eviction":
        redis.client.delete(LOCK)
    elif loss == "restart":
        redis.restart(empty)
    else:
        redis.fail_over(empty)
    assert verdict_for(redis) == "settling"
    redis.pass_time(4990)
    assert verdict_for(redis) == "settling"
    redis.pass_time(1010)
    assert verdict_for(redis) == "granted"


def test_a_tick_that_is_given_back_twice_runs_once(redis):
    first = holder(redis, 60)
    first.give_back()
    holder(redis, 60).release()
    first.give_back()
    assert verdict_for(redis, 60) == "claimed"


def test_a_tick_is_not_given_back_once_a_forgotten_run_has_told_of_its_end(redis):
    forgotten = holder(redis, 60)
    redis.pass_time(LEASE_MS)
    redis.client.delete(STATE)
    second = holder(redis, 60)
    forgotten.release()
    second.give_back()
    assert verdict_for(redis, 60) == "claimed"


def test_a_tick_is_not_given_back_once_a_snapshot_has_restored_the_claim_of_its_run(redis):
    holder(redis, 60).release()
    snapshot = redis.snapshot()
    redis.pass_time(LEASE_MS)
    redis.client.delete(STATE)
    second = holder(redis, 60)
    redis.restart(snapshot)
    assert second.renew()["verdict"] == "renewed"
    second.give_back()
    assert verdict_for(redis, 60) == "claimed"


@pytest.mark.parametrize("renews_first", [False, True])
def test_with_the_state_lost_an_earlier_run_does_not_free_the_lock_for_a_newcomer(redis, renews_first):
    earlier = holder(redis)
    redis.pass_time(LEASE_MS)
    running = holder(redis)
    redis.client.delete(STATE)
    if renews_first:
        earlier.renew()
    earlier.release()
    assert (verdict_for(redis), running.renew()["verdict"]) == ("settling", "renewed")


def test_a_repeated_request_waits_like_any_other_for_a_state_from_a_snapshot(redis):
    slow = Caller(redis)
    slow.acquire(is_reply_lost=True)
    snapshot = redis.snapshot()
    redis.pass_time(LEASE_MS)
    running = holder(redis)
    redis.restart(snapshot)
    assert slow.acquire()["verdict"] == "settling"
    running.release()
    redis.pass_time(6000)
    assert slow.acquire()["verdict"] == "granted" and slow.request["fence"] > running.request["fence"]


def test_a_state_with_no_version_is_version_one(redis):
    first = holder(redis, 60)
    assert redis.client.hget(STATE, "version") == "1"
    redis.client.hdel(STATE, "version")
    assert (first.renew()["verdict"], verdict_for(redis, 60)) == ("renewed", "claimed")


@pytest.mark.parametrize("step", ["acquire", "renew", "release", "reset"])
@pytest.mark.parametrize("version", ["2", "next"])
def test_a_state_of_a_later_version_is_left_as_it_is(redis, step, version):
    first = holder(redis, 60)
    redis.client.hset(STATE, "version", version)
    before = redis.client.get(LOCK), redis.client.hgetall(STATE)
    redis.pass_time(2000)
    assert getattr(first, step)()["verdict"] == "newer_format"
    assert (redis.client.get(LOCK), redis.client.hgetall(STATE)) == before
