"""One run for each scheduled time, whatever the hosts' clocks say."""

from datetime import datetime

import pytest

from lab.waiting import wait_for
from support.guards import clock_at, free_port

pytestmark = [pytest.mark.redis, pytest.mark.faketime]


def epoch(text):
    return int(datetime.fromisoformat(text).timestamp())


NOON = epoch("2026-06-01T12:00:00Z")


@pytest.fixture
def launch(cronlock):
    """Returns the tick that ran, or the exit code if nothing did."""

    def launch(at, schedule="* * * * *", zone="UTC", **settings):
        flags = f"--schedule={schedule}", f"--zone={zone}"
        done = cronlock.run(
            *flags, "sh", "-c", "echo ${CRONLOCK_TICK-0}", **clock_at(at), **{"max_skew": 0, **settings}
        )
        return done.returncode or int(done.stdout)

    return launch


def test_a_slow_host_does_not_repeat_a_tick_however_late(launch):
    assert [launch(NOON + 2), launch(NOON + 47), launch(NOON + 62), launch(NOON + 3)] == [NOON, 200, NOON + 60, 200]


def test_an_unclaimed_tick_ignores_what_is_left_of_the_grace(launch):
    assert [launch(NOON + 2, grace=3600), launch(NOON + 62, grace=3600)] == [NOON, NOON + 60]


def test_a_clock_in_the_future_does_not_block_the_ticks_before_it(launch):
    assert [launch(NOON + 86402), launch(NOON + 2)] == [NOON + 86400, NOON]


def test_a_late_start_and_crons_catch_up_belong_to_the_missed_tick(launch):
    assert [launch(NOON + 1800, "0 12 * * *"), launch(NOON + 2, "0 12 * * *")] == [NOON, 200]


def test_the_jobs_own_tz_does_not_move_its_tick(cronlock):
    ticks = [
        cronlock.run(f"--key={zone}", "--schedule=0 0 1 1 *", "printenv", "CRONLOCK_TICK", "TZ", TZ=zone).stdout.split()
        for zone in ("Asia/Tokyo", "America/Lima")
    ]
    assert ticks[0][0] == ticks[1][0] and ticks[0][1] == "Asia/Tokyo"


def test_a_time_that_dst_skips_runs_once_when_the_clocks_jump(launch):
    jump = epoch("2026-03-29T01:00:00Z")
    assert [launch(jump + late, "15,45 2 * * *", "Europe/Berlin") for late in (2, 3, 3000)] == [jump, 200, 200]


def test_in_the_hour_that_dst_repeats_a_fixed_job_runs_once_and_a_frequent_one_twice(launch):
    first, second = epoch("2026-10-25T02:30:00+02:00"), epoch("2026-10-25T02:30:00+01:00")
    assert [launch(at + 2, "30 2 * * *", "Europe/Berlin") for at in (first, second)] == [first, 200]
    assert [launch(at + 2, "*/30 * * * *", "Europe/Berlin", key="b") for at in (first, second)] == [first, second]


def test_a_host_too_far_off_exits_201_and_claims_nothing(cronlock, redis, prefix):
    done = cronlock.run("--schedule=* * * * *", "echo", "ran", **clock_at(redis.time()[0] - 400))
    assert (done.returncode, done.stdout) == (201, "") and "CRONLOCK_MAX_SKEW (300 s)" in done.stderr
    assert redis.keys(f"{prefix}*") == []


def test_now_and_reboot_take_the_lock_without_a_tick(launch):
    assert [launch(NOON + 2, now="yes"), launch(NOON + 3), launch(NOON + 4, now="yes")] == [0, NOON, 0]
    assert [launch(NOON + 5, "@reboot"), launch(NOON + 6, "@reboot")] == [0, 0]


def test_a_reset_leaves_the_claims(launch, cronlock):
    launch(NOON + 2)
    cronlock.run("--reset")
    assert launch(NOON + 3) == 200


def test_a_tick_that_the_original_runs_is_claimed_for_it(launch, redis, prefix):
    redis.set(f"{prefix}job", redis.time()[0] + 86401)
    assert launch(NOON + 2) == 200
    redis.delete(f"{prefix}job")
    assert [launch(NOON + 47), launch(NOON + 62)] == [200, NOON + 60]


def test_the_claims_are_bounded_and_the_oldest_goes(launch, redis, prefix):
    state = f"{prefix}{{{prefix}job}}:state"
    redis.hset(state, "ticks", "".join(f"{NOON - 60 * back} " for back in range(1000, 0, -1)))
    launch(NOON + 2)
    assert redis.hget(state, "ticks").split() == [str(NOON - 60 * back) for back in range(999, -1, -1)]
    assert redis.ttl(state) > 366 * 86400


def test_one_host_reports_a_stuck_job_once(cronlock):
    def launch(at):
        return cronlock.run(*flags, "true", **clock_at(at), max_skew=0).stderr

    flags = "--name=mailer", "--schedule=* * * * *", "--alert-after=2"
    run = cronlock.start(*flags, **clock_at(NOON + 2), max_skew=0)
    said = [launch(NOON + 60 * minute + late) for minute in (0, 1, 2, 3) for late in (2, 9)]
    assert [bool(text) for text in said] == [False] * 4 + [True] + [False] * 3
    assert f"job 'mailer' is stuck: 2 runs in a row were skipped. It is held by pid {run.guard.pid} on " in said[4]


def test_a_lock_that_the_original_left_behind_is_reported_too(cronlock, redis, prefix):
    redis.set(f"{prefix}job", redis.time()[0] + 86401)
    flags = "--name=mailer", "--schedule=* * * * *", "--alert-after=2"
    said = [cronlock.run(*flags, "true", **clock_at(NOON + 60 * minute + 2), max_skew=0).stderr for minute in range(4)]
    assert ["held by the original cronlock" in text for text in said] == [False, False, True, False]


def test_it_gives_up_on_redis_before_the_next_tick(cronlock):
    settings = {"port": free_port(), "reconnect_attempts": 1000, "reconnect_backoff": 1}
    waiting = cronlock.spawn("--schedule=* * * * *", "true", **clock_at(NOON + 45), **settings)
    assert wait_for(waiting.poll, "the guard to give up", timeout=60) == 201


def test_a_start_that_outlasts_its_minute_still_asks_redis_for_its_own_tick(launch, tmp_path):
    slow = tmp_path / "slow.conf"
    slow.write_text("sleep 11\n")
    assert launch(NOON + 50, config=slow) == NOON


def test_an_automatic_timeout_ends_ten_seconds_before_the_next_tick(cronlock):
    flags = "--schedule=0 12 * * *", "--zone=UTC", "--timeout=auto"
    assert cronlock.run(*flags, "sleep", "40", **clock_at(NOON - 22), max_skew=0).returncode == 202
