"""What a schedule means, and its ticks."""

import calendar

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.schedule import DAY, HOUR, Schedule, ScheduleError
from ansible_collections.ops.cronlock.plugins.module_utils._model.ticks import latest_tick, next_tick

from support.times import BERLIN, NOON, UTC, epoch, zone_named


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("60 * * * *", "minute '60' is out of range: use 0 to 59"),
        ("* 24 * * *", "hour '24' is out of range: use 0 to 23"),
        ("* * 0 * *", "day '0' is out of range: use 1 to 31"),
        ("* * 32 * *", "day '32' is out of range: use 1 to 31"),
        ("* * * 13 *", "month '13' is out of range: use 1 to 12, or a name such as jan"),
        ("* * * * 8", "weekday '8' is out of range: use 0 to 7, or a name such as sun"),
        ("² * * * *", "minute '²' is out of range"),
        pytest.param("9" * 5000 + " * * * *", "is out of range", id="more digits than int() takes"),
        ("*/x * * * *", "needs a step of 1 or more"),
        ("* 22-2 * * *", "runs backwards, so it never fires: write 22-23,0-2"),
        ("* * * * * *", "needs five fields"),
        ("0 L * * *", "hour 'L' is not valid there: .* L or LW as the day"),
        ("0 0 5L * *", "day '5l' is not valid there"),
        ("0 0 * * L", "weekday 'l' is not valid there"),
        ("0 0 * * 1#6", "weekday '1#6' is in no month: use #1 to #5, or 1L"),
        ("0 0 * * 1-3#2", "has a range"),
    ],
)
def test_it_rejects_what_cron_cannot_run(text, complaint):
    with pytest.raises(ScheduleError, match=complaint):
        Schedule(text)


@pytest.mark.parametrize(
    ("field", "minutes"),
    [("7", [7]), ("5-7", [5, 6, 7]), ("10-30/10", [10, 20, 30]), ("*/25", [0, 25, 50]), ("57-59/1", [57, 58, 59])],
)
def test_a_range_has_both_its_ends(field, minutes):
    assert Schedule(f"{field} * * * *").minutes == minutes


def test_a_list_is_put_in_order():
    assert Schedule("40,8,33,8 * * * *").minutes == [8, 33, 40]


@pytest.mark.parametrize("month", range(1, 13))
def test_a_day_fires_only_in_a_month_that_has_it(month):
    last = calendar.monthrange(2028, month)[1]
    assert [day for day in range(28, 32) if Schedule(f"0 0 {day} {month} *").ever_fires()] == [*range(28, last + 1)]


def test_one_possible_date_is_enough():
    assert Schedule("0 0 1,31 2 *").ever_fires()
    assert Schedule("0 0 31 2,3 *").ever_fires()


def test_a_weekday_fires_though_its_date_never_comes():
    schedule = Schedule("0 0 30 2 mon")
    assert schedule.ever_fires()
    assert next_tick(schedule, NOON, UTC) == epoch("2027-02-01T00:00:00Z")


def test_after_a_star_both_the_day_and_the_weekday_must_match():
    assert next_tick(Schedule("0 12 1-31/2 * tue"), NOON, UTC) == NOON + DAY
    assert next_tick(Schedule("0 12 */2 * tue"), NOON, UTC) == NOON + 8 * DAY


def test_the_longest_wait_is_found():
    leap_day_on_a_sunday = Schedule("0 0 29 2 */7")
    assert next_tick(leap_day_on_a_sunday, epoch("2088-03-01T00:00:00Z"), UTC) == epoch("2128-02-29T00:00:00Z")


def test_a_schedule_that_never_fires_has_no_tick():
    with pytest.raises(ScheduleError, match="never fires"):
        next_tick(Schedule("0 0 30 2 *"), NOON, UTC)


@pytest.mark.parametrize(
    ("now", "latest", "coming"),
    [(NOON - 0.1, NOON - DAY, NOON), (NOON, NOON, NOON + DAY), (NOON + 0.9, NOON, NOON + DAY)],
)
def test_a_tick_is_the_latest_from_its_own_second_on(now, latest, coming):
    schedule = Schedule("0 12 * * *")
    assert (latest_tick(schedule, now, UTC), next_tick(schedule, now, UTC)) == (latest, coming)


@pytest.mark.parametrize(
    ("text", "zone", "ticks"),
    [
        ("*/30 * * * *", BERLIN, "2026-10-25: 01:30+02 02:00+02 02:30+02 02:00+01 02:30+01 03:00+01"),
        ("10 * * * *", BERLIN, "2026-10-25: 01:10+02 02:10+02 02:10+01 03:10+01"),
        ("*/59 2 * * *", BERLIN, "2026-10-25: 02:00+02 02:59+02 02:00+01 02:59+01"),
        ("15,45 1-3 * * *", BERLIN, "2026-10-25: 01:45+02 02:15+02 02:45+02 03:15+01"),
        ("30 0-2 * * *", zone_named("Europe/London"), "2026-10-25: 00:30+01 01:30+01 02:30+00"),
        ("30 0-2 * * *", zone_named("America/New_York"), "2026-11-01: 00:30-04 01:30-04 02:30-05"),
        ("*/30 * * * *", BERLIN, "2026-03-29: 01:00+01 01:30+01 03:00+02 03:30+02"),
        ("10 * * * *", BERLIN, "2026-03-29: 01:10+01 03:10+02"),
        ("15,45 1-3 * * *", BERLIN, "2026-03-29: 01:45+01 03:00+02 03:15+02"),
        ("10 1-3 * * *", zone_named("America/New_York"), "2026-03-08: 01:10-05 03:00-04 03:10-04"),
        ("*/20 * * * *", zone_named("Australia/Lord_Howe"), "2026-04-05: 01:20+11 01:40+11 01:40+10:30 02:00+10:30"),
    ],
)
def test_each_minute_around_a_change_of_clocks_lies_between_the_right_ticks(text, zone, ticks):
    date, times = ticks.split(": ")
    instants = [epoch(f"{date}T{time}") for time in times.split()]
    schedule = Schedule(text)
    for now in range(instants[0], instants[-1], 60):
        assert latest_tick(schedule, now, zone) == max(tick for tick in instants if tick <= now)
        assert next_tick(schedule, now, zone) == min(tick for tick in instants if tick > now)


def test_a_daily_job_keeps_its_wall_time_over_a_change_of_clocks():
    saturday = epoch("2026-10-24T12:00:00+02:00")
    assert next_tick(Schedule("0 12 * * *"), saturday, BERLIN) == saturday + 25 * HOUR
