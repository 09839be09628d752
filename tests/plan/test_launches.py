"""The launches that cron makes of a gated job's line meet each of its ticks once. cronsim stands in for both."""

from datetime import UTC, datetime
from functools import cache
from itertools import pairwise, takewhile
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._guard import due
from ansible_collections.ops.cronlock.plugins.module_utils._guard import due as timing
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.journal import Journal
from ansible_collections.ops.cronlock.plugins.module_utils._model.schedule import Schedule
from ansible_collections.ops.cronlock.plugins.module_utils._model.ticks import fields_of, latest_tick, next_tick
from ansible_collections.ops.cronlock.plugins.module_utils._store.zones import span_of
from cronsim import CronSim
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support.times import epoch, zone_named

HOUR = 3600
DAY = 24 * HOUR
ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Chatham"]
ZONES += ["America/Santiago", "America/St_Johns"]
NEW_YEAR = epoch("2026-01-01T00:00:00Z")

minutes = st.sampled_from(["*/7", "*/20", "10-50/20"]) | st.lists(
    st.integers(0, 59).map(str), min_size=1, max_size=3
).map(",".join)
hours = st.sampled_from(["*", "*/2", "0", "1", "2", "3", "23", "1-3", "2,3", "0,23"])
schedules = st.builds("{} {} * * {}".format, minutes, hours, st.sampled_from(["*", "*", "0", "6"]))
zones = st.sampled_from(ZONES)


@cache
def clock_changes(name):
    """To the hour. A zone that has none gives any two times."""
    zone = zone_named(name)
    found = [at for at in range(NEW_YEAR, NEW_YEAR + 365 * DAY, HOUR) if zone(at) != zone(at + HOUR)]
    return found or [NEW_YEAR, NEW_YEAR + 180 * DAY]


def firings(fields, zone, start, end):
    if any(field.startswith("*") for field in fields.split()[:2]):
        # Cron goes by the wall clock for these. cronsim steps by whole hours, and misses a change of half an hour.
        minutes = range(start + -start % 60, end, 60)
        walls = {at: at + zone_named(zone)(at) for at in minutes}
        on_the_wall = CronSim(fields, datetime.fromtimestamp(walls[minutes[0]] - 2 * HOUR, UTC))
        matching = set(
            takewhile(lambda wall: wall < walls[minutes[-1]] + 2 * HOUR, (int(at.timestamp()) for at in on_the_wall))
        )
        return [at for at in minutes if walls[at] in matching]
    # cronsim can look backwards if it starts inside a repeated hour.
    first = datetime.fromtimestamp(start - 3 * HOUR, UTC).astimezone(ZoneInfo(zone))
    instants = (int(at.timestamp()) for at in CronSim(fields, first))
    return sorted({at for at in takewhile(lambda at: at < end, instants) if at >= start})


class PaperJournal:
    def __init__(self, journal):
        self.written = journal
        self.journal = self

    def read(self):
        return self.written


def ticks_started(job, launches, since, remembers):
    file = PaperJournal(Journal(spans=(span_of(job, since),)))
    started = []
    with mock.patch.object(timing, "checked_zone", zone_named), mock.patch.object(timing, "time") as wall_clock:
        for launch in launches:
            wall_clock.time = lambda launch=launch: launch + 1.5
            answer = due.what_is_due(job, timing.timing_of(job), due.Due(), file)
            if answer and not answer.is_over:
                started.append((answer.tick, launch))
            if answer and remembers:
                file.written = file.written.with_tick(answer.tick)
    return started


@settings(max_examples=settings().max_examples // 3)
@given(schedules, zones, zones, st.integers(0, 3), st.sampled_from([False, True, "reruns"]))
@example("10,40 2 * * *", "Australia/Lord_Howe", "Asia/Kathmandu", 1, False)
@example("45 1 * * *", "Australia/Lord_Howe", "Asia/Kathmandu", 0, True)
@example("* 2 * * *", "Europe/Berlin", "UTC", 1, False)
@example("7 2,3 * * *", "America/New_York", "UTC", 0, False)
@example("*/7 * * * *", "Asia/Kathmandu", "Australia/Lord_Howe", 2, False)
@example("30 2 * * *", "Asia/Kathmandu", "Australia/Lord_Howe", 3, True)
def test_each_tick_starts_once_through_the_clock_changes_of_job_and_host(schedule, zone, host_zone, which, catches_up):
    change = [*clock_changes(zone), *clock_changes(host_zone)][which]
    start, end = change - HOUR, change + 3 * HOUR
    job = Job(guard="solo", schedule=schedule, timezone=zone, catch_up=6 * HOUR if catches_up else 0)
    job = job.replace(rerun_if_lost=catches_up == "reruns")
    launches = firings(fields_of(job), host_zone, start, end + 900)
    # Without catch_up, a job must not depend on its journal.
    started = ticks_started(job, launches, since=start, remembers=catches_up)
    assert [tick for tick, launch in started if start <= tick < end] == firings(schedule, zone, start, end)
    assert all(0 <= launch - tick < (300 if catches_up else 900) for tick, launch in started)


@settings(max_examples=settings().max_examples // 3)
@given(schedules, zones, st.integers(0, 1))
def test_with_catch_up_a_launch_comes_within_five_minutes_of_any_moment(schedule, host_zone, which):
    change = clock_changes(host_zone)[which]
    start, end = change - 2 * HOUR, change + 3 * HOUR
    launches = firings(fields_of(Job(guard="solo", schedule=schedule, catch_up=HOUR)), host_zone, start, end)
    assert max(later - earlier for earlier, later in pairwise([start, *launches, end])) <= 300


@settings(max_examples=settings().max_examples // 3)
@given(st.integers(0, 59), hours, zones, st.integers(0, 1), st.sampled_from([60, HOUR, 6 * HOUR]))
def test_a_job_that_reruns_is_launched_each_minute_of_each_window(minute, hour, zone, which, window):
    start = clock_changes(zone)[which] - 8 * HOUR
    job = Job(guard="solo", schedule=f"{minute} {hour} * * *", catch_up=window, rerun_if_lost=True)
    launches = set(firings(fields_of(job), zone, start, start + 20 * HOUR))
    for tick in firings(job.schedule, zone, start, start + 12 * HOUR):
        assert launches.issuperset(range(tick, tick + window + 181, 60))


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ({"catch_up": 6 * HOUR, "rerun_if_lost": True}, "* 0-6,23-23 * * *"),
        ({"catch_up": HOUR, "after": ("dump",), "timezone": "UTC"}, "* * * * *"),
        ({"after": ("dump",)}, "* * * * *"),
        ({"schedule": "30 23 l * *"}, "0-59/15 * * * *"),
    ],
)
def test_extra_launches_keep_to_the_hours_that_need_them(options, fields):
    assert fields_of(Job(**{"guard": "solo", "schedule": "30 23 * * *", **options})) == fields


days = st.sampled_from(["L", "LW", "L,15", "lw,l", "*", "*/2", "13"])
weekdays = st.sampled_from(["*", "5L", "0L", "7L", "1#2", "MON#1", "0#5", "1#1,5L", "3,6#4"])


@settings(max_examples=settings().max_examples // 3)
@given(st.sampled_from(["30 2", "0 0", "59 23"]), days, st.sampled_from(["*", "2", "3,10"]), weekdays, zones)
def test_month_ends_are_cronsims_through_leap_years_and_clock_changes(time, day, month, weekday, zone):
    text = f"{time} {day} {month} {weekday}"
    end = NEW_YEAR + 7 * 365 * DAY
    expected = firings(text, zone, NEW_YEAR, end)
    for earlier, later in list(pairwise([NEW_YEAR - 1, *expected]))[:60]:
        assert next_tick(Schedule(text), earlier, zone_named(zone)) == later
        assert latest_tick(Schedule(text), later + 60, zone_named(zone)) == later


def test_2100_is_no_leap_year():
    assert next_tick(Schedule("0 0 L 2 *"), epoch("2100-01-01T00:00Z"), zone_named("UTC")) == epoch("2100-02-28T00:00Z")


JUMP = epoch("2026-03-08T07:00:00Z")  # New York skips from 02:00 to 03:00.


@pytest.mark.parametrize("catch_up", [0, HOUR])
@pytest.mark.parametrize(("applied", "starts"), [(-60, [(JUMP, JUMP + 240)]), (1, []), (180, [])])
def test_a_skipped_time_runs_only_if_the_job_had_its_schedule_at_the_jump(catch_up, applied, starts):
    job = Job(guard="solo", schedule="4 2 * * *", timezone="America/New_York", catch_up=catch_up)
    launches = firings(fields_of(job), "UTC", JUMP + applied, JUMP + HOUR)
    assert ticks_started(job, launches, since=JUMP + applied, remembers=True) == starts


@pytest.mark.parametrize(
    ("applied", "launch", "runs"),
    [
        pytest.param(30, 120, False, id="cron is late, and the old line may have run"),
        pytest.param(1, 0, True, id="cron read the new line for that very minute"),
        pytest.param(400 * DAY, 120, True, id="the clock was far ahead when the job was applied"),
    ],
)
def test_a_first_launch_heeds_when_the_job_was_applied(applied, launch, runs):
    job = Job(guard="solo", schedule="0 0 * * *", timezone="UTC")
    assert bool(ticks_started(job, [NEW_YEAR + launch], since=NEW_YEAR + applied, remembers=False)) == runs
