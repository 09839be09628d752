"""One run for each scheduled time, whatever the hosts' clocks say."""

import socketserver
import threading

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._store.zones import is_known_zone

from support.guards import local_history
from support.release import clock_at
from support.times import NOON, epoch

pytestmark = [pytest.mark.redis, pytest.mark.faketime]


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


@pytest.fixture
def broken_redis():
    """Hangs up on each connection, and keeps a list of them in `callers`."""
    callers = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda connection, caller, server: callers.append(caller)) as server:
        server.callers = callers
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_it_tries_redis_again_only_while_that_is_before_the_next_tick(cronlock, broken_redis):
    settings = {"port": broken_redis.server_address[1], "reconnect_attempts": 1000, "reconnect_backoff": 10}
    done = cronlock.run("--schedule=* * * * *", "true", **clock_at(NOON + 32), **settings)
    # Twice at 32 s past the minute, and once at 42 s. The fourth try would be 2 s after the next tick.
    assert (done.returncode, len(broken_redis.callers)) == (201, 3)


def test_a_start_that_outlasts_its_minute_still_asks_redis_for_its_own_tick(launch, tmp_path):
    slow = tmp_path / "slow.conf"
    slow.write_text("sleep 11\n")
    assert launch(NOON + 50, config=slow) == NOON


def test_an_automatic_timeout_lets_a_job_run_but_not_up_to_the_next_tick(cronlock):
    job = "sleep 2; echo at 40 s; sleep 15; echo at 55 s"
    done = cronlock.run("--schedule=* * * * *", "--timeout=auto", "sh", "-c", job, **clock_at(NOON + 38), max_skew=0)
    assert (done.returncode, done.stdout) == (202, "at 40 s\n")
    assert "reached its timeout" in done.stderr


def test_a_launch_whose_automatic_timeout_passes_before_the_start_says_so(cronlock, layout, redis, prefix):
    (cronlock.folder / "conf").write_text("sleep 3\n")
    flags = "--name=too-late", "--schedule=* * * * *", "--timeout=auto"
    done = cronlock.run(*flags, "echo", "ran", **clock_at(NOON + 47), max_skew=0, config="conf")
    assert (done.returncode, done.stdout) == (202, "") and "no time was left" in done.stderr
    assert [run.outcome for run in local_history(layout, "cronlock", "too-late", "job")] == ["missed"]
    assert not redis.exists(f"{prefix}job")


def test_a_run_by_hand_just_before_a_tick_is_given_time(cronlock):
    flags = "--now", "--schedule=* * * * *", "--timeout=auto"
    assert cronlock.run(*flags, "echo", "ran", **clock_at(NOON + 52)).stdout == "ran\n"


def test_both_guards_refuse_an_unknown_zone(cronlock, solo):
    flags = "--schedule=0 12 * * *", "--zone=Asia/Tokio"
    fleet, local = cronlock.run(*flags, "echo", "ran"), solo.run(*flags, "-timeout=auto", "echo", "ran")
    assert [(done.returncode, done.stdout) for done in (fleet, local)] == [(201, ""), (255, "")]
    assert all("no time zone 'Asia/Tokio'" in done.stderr for done in (fleet, local))


@pytest.mark.parametrize(
    "name",
    ["", "UTC", "Asia/Tokyo", ":Asia/Tokyo", "EST5EDT", "JST-9", "<+0530>-5:30", "CET-1CEST,M3.5.0,M10.5.0/3"],
)
def test_zone_files_and_posix_rules_are_known_zones(name):
    assert is_known_zone(name)


@pytest.mark.parametrize("name", ["Asia/Tokio", ":Asia/Tokio", "asia/tokyo", "Asia", "JST", "+09:00", "zone.tab", "\0"])
def test_what_the_c_library_would_take_for_utc_is_no_known_zone(name):
    assert not is_known_zone(name)


@pytest.fixture
def said_at(cronlock, prefix):
    """Launches a named job, and returns its exit code and what it said."""

    def said_at(at, schedule, *flags):
        done = cronlock.run(f"--name={prefix}", f"--schedule={schedule}", *flags, "true", **clock_at(at), max_skew=0)
        return done.returncode, done.stderr

    return said_at


def test_a_host_whose_cron_is_in_another_zone_says_that_runs_are_lost(said_at):
    nine_in_tokyo = epoch("2026-06-01T09:00:00+09:00")
    first, *later = [said_at(nine_in_tokyo + 60 * minute + 2, "0-2 9 * * *", "--zone=UTC") for minute in range(3)]
    assert first == (0, "") and [code for code, _ in later] == [200, 200]
    assert all("already launched it at 2026-06-01 00:00:0" in text and "schedule in UTC" in text for _, text in later)


def test_a_host_that_never_wins_the_tick_says_so_too(said_at, cronlock):
    cronlock.run("--schedule=0 12 * * *", "--zone=UTC", "true", **clock_at(NOON + 2), max_skew=0)
    said = [said_at(NOON + late, "0 12 * * *", "--zone=UTC") for late in (602, 1202)]
    assert said[0] == (200, "") and "runs are being lost" in said[1][1]


def test_a_delayed_launch_after_a_run_by_hand_is_quiet(said_at, cronlock):
    cronlock.run("--schedule=0 12 * * *", "--zone=UTC", "true", **clock_at(NOON + 2), max_skew=0)
    assert said_at(NOON + 62, "0 12 * * *", "--zone=UTC", "--now") == (0, "")
    assert said_at(NOON + 602, "0 12 * * *", "--zone=UTC") == (200, "")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2026-03-29T03:00:02+02:00", "2026-03-29T03:00:12+02:00"),
        ("2026-03-29T03:00:02+02:00", "2026-03-29T03:01:12+02:00"),
        ("2026-10-25T02:45:02+02:00", "2026-10-25T02:45:02+01:00"),
    ],
)
def test_crons_double_start_when_the_clocks_change_is_quiet(said_at, first, second):
    said = [said_at(epoch(at), "15,45 2 * * *", "--zone=Europe/Berlin") for at in (first, second)]
    assert said == [(0, ""), (200, "")]
