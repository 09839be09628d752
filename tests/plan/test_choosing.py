"""Times as people type them, the commands that need a tick, and the log of a fleet's pauses."""

import datetime

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.moments import in_zone, read_moment
from ansible_collections.ops.cronlock.plugins.module_utils._model.pauses import MOVED, event_of, fleet_pauses
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.module_utils._model.text import utc
from ansible_collections.ops.cronlock.plugins.module_utils._plan.ticks import needs_a_tick

from support.times import BERLIN, epoch

TICK = epoch("2027-01-14T02:30+01:00")


@pytest.mark.parametrize(
    "typed",
    [
        *("2027-01-14 02:30", " 2027-1-14\t2:30\r\n", "2027-01-14T02:30:00", "2027-01-14t01:30:00z"),
        *(TICK, float(TICK), f"@{TICK}", utc(TICK), in_zone(TICK, BERLIN), datetime.datetime(2027, 1, 14, 2, 30)),
    ],
)
def test_a_time_is_taken_as_it_is_typed_and_as_we_print_it(typed):
    assert read_moment("tick", typed, BERLIN) == (TICK, TICK)


def test_a_date_is_all_of_that_day_in_the_jobs_zone():
    first, last = read_moment("since", datetime.date(2027, 3, 28), BERLIN)
    assert (first, last + 1 - first) == (epoch("2027-03-28T00:00+01:00"), 23 * 3600)


@pytest.mark.parametrize("typed", ["01/02/2027", "2027-02-30", "20270114", "2027-01-14 02:30 CET", ""])
def test_what_could_mean_two_times_or_none_is_refused(typed):
    with pytest.raises(Refusal, match="is not a time: write 2027-01-14"):
        read_moment("tick", typed, BERLIN)


@pytest.mark.parametrize(
    ("command", "needs_one"),
    [
        ('bill --day "$(date -d @$CRONLOCK_TICK +%F)"', True),
        ("bill $((CRONLOCK_TICK-86400))", True),
        ("bill ${CRONLOCK_TICK:?}", True),
        ("bill ${CRONLOCK_TICK:-$(date +%s)}", False),
        ("bill ${CRONLOCK_TICK:+--at=$CRONLOCK_TICK}", False),
        ("bill $MY_CRONLOCK_TICK", False),
    ],
)
def test_a_command_needs_a_tick_unless_it_has_a_default(command, needs_one):
    assert needs_a_tick(Job(guard="solo", command=command)) == needs_one


def test_copies_of_the_log_join_in_any_order_and_the_later_event_wins():
    events = [("pause", "Deploy"), ("pause", "broken"), ("pause", MOVED), ("resume", "deploy"), ("resume", None)]
    lines = [f"at={TICK + number}.000\t{event_of(*event, 'root@web1')}" for number, event in enumerate(events)]
    joined = fleet_pauses("".join(lines[3:] + lines[:4]))
    assert [(pause.reason, pause.until) for pause in joined] == [
        ("Deploy", TICK + 3),
        ("broken", TICK + 4),
        (MOVED, None),
    ]
