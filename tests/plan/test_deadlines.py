"""When a guard stops waiting for its lock, and when `timeout: auto` ends a job."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis.replication import Term
from ansible_collections.ops.cronlock.plugins.module_utils._model.schedule import DAY, HOUR, Schedule
from ansible_collections.ops.cronlock.plugins.module_utils._model.ticks import auto_deadline, give_up_time

from support.times import BERLIN, NOON, UTC, epoch, zone_named

AT_NOON = Schedule("0 12 * * *")


@pytest.mark.parametrize("claims_tick", [True, False])
@pytest.mark.parametrize("early", [DAY, HOUR, 22, 11.5])
def test_an_automatic_timeout_ends_ten_seconds_before_the_next_tick(early, claims_tick):
    assert auto_deadline(AT_NOON, NOON - early, UTC, claims_tick) == NOON - 10


@pytest.mark.parametrize("early", [11, 10, 0.5])
def test_a_run_by_hand_with_a_second_or_less_left_has_until_the_tick_after(early):
    assert auto_deadline(AT_NOON, NOON - early, UTC) == NOON + DAY - 10


@pytest.mark.parametrize("early", [11, 10, 0.5])
def test_a_run_that_claims_a_tick_never_gets_the_time_of_the_next(early):
    assert auto_deadline(AT_NOON, NOON - early, UTC, claims_tick=True) == NOON - 10


def test_the_automatic_timeout_follows_uneven_gaps():
    office_hours = Schedule("0 9,12 * * *")
    assert auto_deadline(office_hours, NOON - 3 * HOUR, UTC) == NOON - 10
    assert auto_deadline(office_hours, NOON, UTC) == NOON + 21 * HOUR - 10


def test_the_automatic_timeout_follows_the_zone_and_its_short_day():
    assert auto_deadline(AT_NOON, NOON, zone_named("Asia/Tokyo")) == NOON + 15 * HOUR - 10
    day_before_the_jump = epoch("2026-03-28T12:00:00+01:00")
    assert auto_deadline(AT_NOON, day_before_the_jump, BERLIN) == day_before_the_jump + 23 * HOUR - 10


@pytest.mark.parametrize("early", [DAY, 60, 15])
def test_a_guard_gives_up_five_seconds_before_the_next_tick(early):
    assert give_up_time(NOON, now=NOON - early) == NOON - 5


@pytest.mark.parametrize("now", [NOON - 14, NOON, NOON + 30])
def test_a_late_start_still_tries_for_ten_seconds(now):
    assert give_up_time(NOON, now) == now + 10


@pytest.mark.parametrize(("lease", "term_margin", "kill_margin"), [(3600, 6, 1), (24, 6, 1), (20, 5, 1), (4, 1, 0.5)])
def test_a_holder_that_cannot_renew_sends_term_and_then_kill_before_its_lease_ends(lease, term_margin, kill_margin):
    term = Term(NOON, lease)
    assert (term.term_at, term.kill_at) == (NOON + lease - term_margin, NOON + lease - kill_margin)
