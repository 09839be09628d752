"""A job's ledger and its state, from the evidence."""

import random
from collections import Counter
from datetime import UTC, datetime
from itertools import islice, takewhile

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model import history
from ansible_collections.ops.cronlock.plugins.module_utils._model.evidence import on_host
from ansible_collections.ops.cronlock.plugins.module_utils._model.history import Run
from ansible_collections.ops.cronlock.plugins.module_utils._model.holders import Holder
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.journal import Journal
from ansible_collections.ops.cronlock.plugins.module_utils._model.ledger import Evidence, Ledger
from ansible_collections.ops.cronlock.plugins.module_utils._model.pauses import Pause
from ansible_collections.ops.cronlock.plugins.module_utils._model.schedule import Schedule
from ansible_collections.ops.cronlock.plugins.module_utils._model.states import Facts, judge
from ansible_collections.ops.cronlock.plugins.module_utils._plan.apply.edits import effects_of_edit
from ansible_collections.ops.cronlock.plugins.module_utils._store.zones import span_of, timeline_of
from cronsim import CronSim

from support.times import epoch

NOON = 1_780_315_200  # Monday 2026-06-01 12:00 UTC
HOUR = 3600
DAY = 24 * HOUR
JOB = Job(guard="cronlock", name="billing", key="billing", job_set="default", schedule="0 12 * * *", zone="UTC")
CATCHING_UP = {"job": JOB.replace(catch_up=HOUR), "proof_since": NOON - DAY}


def run(outcome, started, seconds=1, **fields):
    return Run(outcome=outcome, exit_code=0, started=started, ended=started + seconds, host="web1", **fields)


YESTERDAY = run("ran", NOON - DAY)


def ledger(after, job=JOB, since=NOON - DAY, edits=(), **evidence):
    """So many seconds after noon, of a job that ran yesterday. An edit is its time, and what it changes."""
    spans = [span_of(job, since)]
    for at, changes in edits:
        job = job.replace(**{name: value for name, value in changes.items() if name != "is_off"})
        spans.append(span_of(job, at, changes.get("is_off", False)))
    known = Evidence(job=job, timeline=timeline_of(tuple(spans)), **{"runs": (YESTERDAY,), **evidence})
    return Ledger(known, NOON + after)


def outcomes(after, **evidence):
    """By the hours from noon, oldest first."""
    return {(tick.tick - NOON) / HOUR: tick.outcome for tick in reversed(list(ledger(after, **evidence).ticks()))}


def status(after, facts=None, **evidence):
    return judge(Facts(ledger=ledger(after, **evidence), **facts or {}))


def state(after, **evidence):
    return status(after, **evidence).state.value


def test_a_tick_is_missed_once_it_is_two_minutes_old():
    assert (state(119), outcomes(119)[0]) == ("ok", "waiting")
    assert (state(120), outcomes(120)[0]) == ("missed", "missed")
    assert "2026-06-01 12:00:00 UTC did not run: no launch" in status(120).reason


def test_the_tick_is_that_of_the_jobs_zone():
    assert outcomes(200, job=JOB.replace(schedule="0 21 * * *", zone="Asia/Tokyo")) == {-24: "ran", 0: "missed"}


def test_a_time_that_daylight_saving_skips_is_missed_if_cron_does_not_make_up_for_it():
    jump = epoch("2026-03-29T03:00:00+02:00")
    before = epoch("2026-03-28T02:30:00+01:00")
    known = {"job": JOB.replace(schedule="30 2 * * *", zone="Europe/Berlin"), "since": before}
    assert [state(jump - NOON + after, runs=(run("ran", before),), **known) for after in (119, 120)] == ["ok", "missed"]


def test_a_random_delay_puts_the_verdict_off():
    assert [state(after, longest_delay=600) for after in (719, 720)] == ["ok", "missed"]


def test_missed_holds_until_the_next_run_and_stays_in_the_ledger():
    assert {state(after, job=JOB.replace(schedule="* * * * *")) for after in range(0, 300, 7)} == {"missed"}
    assert state(DAY + 5) == "missed"
    by_hand = (YESTERDAY, run("ran", NOON + 250, tick=0))
    assert (state(300, runs=by_hand), outcomes(300, runs=by_hand)[0]) == ("ok", "missed")
    later = (YESTERDAY, run("failed", NOON + 3 * DAY))
    assert state(3 * DAY + 9, runs=later) == "failing"
    assert list(outcomes(3 * DAY + 9, runs=later).values()) == ["ran", "missed", "missed", "missed", "failed"]


def test_a_tick_from_before_the_job_is_none_of_its_own():
    assert (state(300, since=NOON + 1, runs=()), outcomes(300, since=NOON + 1, runs=())) == ("never_run", {})
    assert state(300, since=NOON, runs=()) == "missed"


@pytest.mark.parametrize(
    "runs", [(YESTERDAY, run("skipped", NOON)), (run("ran", NOON - DAY, seconds=DAY + 10),)], ids=["noted", "not"]
)
def test_a_tick_that_met_the_previous_run_is_skipped(runs):
    assert (state(300, runs=runs), outcomes(300, runs=runs)[0]) == ("ok", "skipped")


def test_nights_on_which_its_group_was_busy_are_missed():
    starved = run("skipped", NOON, 8 * DAY - 5, count=8, tick=NOON + 7 * DAY, cause="other_job", note="group is held")
    found = outcomes(8 * DAY, runs=(YESTERDAY, starved))
    assert (Counter(found.values())["missed"], state(8 * DAY, runs=(YESTERDAY, starved))) == (8, "missed")


@pytest.mark.parametrize("evidence", [{"claimed": {NOON}}, {"doubts": ((0, NOON + 60),)}])
def test_a_tick_whose_record_may_be_lost_is_unknown(evidence):
    assert (state(300, **evidence), outcomes(300, **evidence)[0]) == ("unknown", "unknown")


def test_a_tick_that_has_only_just_come_is_unknown_too_if_records_of_it_may_be_lost():
    assert outcomes(30, doubts=((0, NOON + 20),))[0] == "unknown"


@pytest.mark.parametrize(
    "launch",
    [
        run("ran", NOON - 10, seconds=60, tick=NOON - DAY),
        run("skipped", NOON, tick=NOON),
        run("skipped", NOON, tick=NOON, cause=history.PAST_RUN),
        run("missed", NOON, tick=NOON, cause=history.HALT),
    ],
)
def test_a_tick_that_one_launch_left_may_have_been_run_later_if_records_are_lost(launch):
    assert outcomes(HOUR, runs=(launch,), doubts=((0, NOON + 600),))[0] == "unknown"


@pytest.mark.parametrize(
    ("runs", "has_lost_runs"),
    [
        ([run("skipped", NOON + 60), run("ran", NOON, seconds=90)], False),
        ([run("ran", NOON + DAY, tick=NOON - DAY, is_past=True)], True),
    ],
)
def test_a_host_has_lost_runs_if_its_history_lacks_its_first(runs, has_lost_runs):
    found = on_host(
        JOB.replace(guard="solo"), timeline_of(()), Journal(first_start=NOON), history.Log(runs=tuple(runs))
    )
    assert any(start <= NOON < end for start, end in found.doubts) == has_lost_runs


@pytest.mark.parametrize(("outcome", "why"), [("redis_down", "Redis did not answer"), ("port_taken", "its port")])
def test_a_launch_that_could_not_start_the_job_is_never_ok(outcome, why):
    runs = (YESTERDAY, run(outcome, NOON))
    assert state(30, runs=runs) == "failing"
    assert state(300, runs=runs) == "missed" and why in status(300, runs=runs).reason


def test_a_launch_that_found_no_redis_is_no_failure_if_another_host_ran_the_tick():
    assert state(400, runs=(run("ran", NOON, tick=NOON), run("redis_down", NOON + 300, tick=NOON))) == "ok"


def test_a_tick_waits_for_as_long_as_it_will_be_caught_up():
    assert [state(after, **CATCHING_UP) for after in (5, 300, HOUR, HOUR + 1)] == ["ok", "waiting", "waiting", "missed"]
    assert state(30, runs=(run("redis_down", NOON),), **CATCHING_UP) == "waiting"
    assert state(300, runs=(YESTERDAY, run("skipped", NOON)), **CATCHING_UP) == "waiting"
    assert state(300, runs=(YESTERDAY, run("missed", NOON, cause="stop")), claimed={NOON}, **CATCHING_UP) == "missed"


@pytest.mark.parametrize(
    "edits",
    [
        [(NOON + 200, {"schedule": "0 12,18 * * *"})],
        [(NOON + 200, {"timezone": "Etc/UTC"})],
        [(NOON + 200, {"is_off": True}), (NOON + 250, {})],
    ],
)
def test_a_tick_that_waits_or_was_missed_stays_so_through_an_edit(edits):
    assert (state(300, edits=edits), state(300, edits=edits, **CATCHING_UP)) == ("missed", "waiting")


def test_catch_up_does_not_revive_a_tick_that_was_missed_without_it():
    assert state(300, edits=[(NOON + 200, {"catch_up": HOUR})], proof_since=0) == "missed"


def test_ticks_of_a_pause_and_of_a_disabled_job_are_paused():
    edits = [(NOON + HOUR, {"is_off": True}), (NOON + DAY + HOUR, {})]
    assert outcomes(DAY + 2 * HOUR, edits=edits, pauses=((NOON - 9, NOON + 9),)) == {
        -24: "ran",
        0: "paused",
        24: "paused",
    }
    assert (state(300, pauses=((NOON - 9, NOON + 9),)), state(DAY + 2 * HOUR, edits=edits)) == ("missed", "ok")


def test_a_run_under_a_clock_that_was_ahead_settles_nothing():
    runs = (YESTERDAY, run("ran", NOON + 365 * DAY))
    assert (state(3 * DAY + 300, runs=runs), ledger(300, runs=runs).last_success()) == ("missed", YESTERDAY)


def test_a_run_for_an_old_tick_says_nothing_of_the_present():
    rerun = run("failed", NOON + 200, tick=NOON - DAY, is_past=True)
    runs = (YESTERDAY, run("ran", NOON), rerun)
    assert (state(300, runs=runs), outcomes(300, runs=runs)) == ("ok", {-24: "failed", 0: "ran"})
    assert ledger(300, runs=runs).tick(NOON - DAY).runs == (YESTERDAY, rerun)
    assert state(300, runs=(YESTERDAY, rerun.replace(outcome="ran"))) == "missed"


RAN_TODAY = (YESTERDAY, run("ran", NOON))


@pytest.mark.parametrize(
    ("at", "changes", "runs", "expected", "warning"),
    [
        (1, {"schedule": "0 14 * * *"}, RAN_TODAY, {0: "ran", 2: "superseded"}, "next run is at 2026-06-02 14:00"),
        (1, {"zone": "Etc/GMT+3"}, RAN_TODAY, {0: "ran", 3: "superseded"}, "is superseded"),
        (1, {"schedule": "0 14 * * *"}, (YESTERDAY,), {0: "missed", 2: "missed"}, None),
        (1, {"schedule": "0 12,14 * * *"}, RAN_TODAY, {0: "ran", 2: "missed"}, None),
        (-1, {"schedule": "0 10 * * *"}, (YESTERDAY,), {-2: "missed"}, "this day now has no run"),
        (1, {"schedule": "0 10 * * *"}, RAN_TODAY, {0: "ran"}, None),
    ],
)
def test_a_period_has_one_run(at, changes, runs, expected, warning):
    edits = [(NOON + at * HOUR, changes)]
    assert outcomes(6 * HOUR, edits=edits, runs=runs) == {-24: "ran", **expected}
    said = list(effects_of_edit(ledger(at * HOUR, edits=edits, runs=runs)))
    assert [warning in each for each in said] == ([True] if warning else [])


def test_an_edit_that_brings_two_runs_close_across_midnight_is_told():
    late = NOON + 11 * HOUR + 50 * 60
    known = {"job": JOB.replace(schedule="50 23 * * *"), "runs": (run("ran", late),)}
    [said] = effects_of_edit(ledger(late + 60 - NOON, edits=[(late + 60, {"schedule": "10 0 * * *"})], **known))
    assert "comes only 20 min after" in said


@pytest.mark.parametrize("job", [JOB.replace(adopted=True), JOB.replace(guard="solo")])
def test_an_adopted_line_and_a_plain_solo_job_do_as_cron_does(job):
    assert outcomes(6 * HOUR, job=job, edits=[(NOON + HOUR, {"schedule": "0 14 * * *"})], runs=RAN_TODAY)[2] == "missed"


def test_a_schedule_that_is_superseded_twice_running_is_trouble():
    def day(number):
        tick = NOON + number * DAY
        return run("ran", tick - HOUR, tick=tick - HOUR), run("superseded", tick, tick=tick, period="a,1,2")

    assert [state(300, runs=day(0), since=NOON), state(DAY + 300, runs=day(0) + day(1), since=NOON)] == ["ok", "missed"]


@pytest.mark.parametrize(
    "text",
    [
        *("*/5 * * * *", "0 2,14 * * *", "30 2 * * *", "0 0 * * 0", "0 0 * * 0,1", "0 0 * * 6,0", "0 0 1,15 * *"),
        *("0 0 1 * *", "0 0 1,31 * *", "0 0 1,8 * *", "0 0 1 * 1", "0 0 */10 * 1", "0 0 29 2 *", "0 0 1,30 2 *"),
    ],
)
def test_a_schedules_period_is_the_longest_in_which_it_never_has_two_ticks(text):
    times = takewhile(lambda at: at.year < 2060, CronSim(text, datetime(2026, 1, 1, tzinfo=UTC)))
    ticks = list(islice(times, 2000))
    forms = ["%Y %j %H %M", "%Y %j %H", "%Y %j", "%G %V", "%Y %m"]
    fitting = [period for period, form in enumerate(forms) if len({at.strftime(form) for at in ticks}) == len(ticks)]
    assert Schedule(text).period() == max(fitting)


@pytest.mark.parametrize(
    ("holding", "expected", "why"),
    [
        ({"silent_for": 9.9}, "running", "held by pid 7"),
        ({"silent_for": 10, "expires_in": 60, "is_stuck": True}, "lost", "until 2026-06-01 12:06:00 UTC"),
        ({"phase": "group"}, "waiting", "group"),
        ({"phase": "retry", "attempt": 3}, "waiting", "attempt 3"),
        ({"phase": "background", "is_stuck": True}, "stuck", "release_on_exit"),
    ],
)
def test_a_held_lock_is_judged_by_its_holder(holding, expected, why):
    holding = dict(holding)
    found = status(300, {"is_stuck": holding.pop("is_stuck", False)}, holder=Holder(unseen="pid 7", **holding))
    assert found.state.value == expected and why in found.reason


def test_a_lost_tick_waits_only_if_the_job_asks():
    known = {"runs": (run("lock_lost", NOON + 1),), "claimed": {NOON}, "proof_since": 0}
    job = JOB.replace(catch_up=HOUR)
    assert [outcomes(90, job=job.replace(rerun_if_lost=asks), **known)[0] for asks in (False, True)] == [
        "lost",
        "waiting",
    ]


def test_a_tick_that_another_job_took_with_their_key_is_missed():
    found = status(300, claimed={NOON}, rival_runs=(run("ran", NOON, job="dump"),))
    assert found.state.value == "missed" and "'dump' had its key" in found.reason
    assert state(300, runs=(run("ran", NOON),), rival_runs=(run("ran", NOON + 60, job="dump"),)) == "ok"


def test_what_is_not_known_or_not_meant_to_run_is_not_judged():
    facts = ({"why_unknown": "no answer"}, {"pauses": (Pause("deploy", 0),)}, {"why_disabled": "commented out"})
    assert [state(300, facts=each) for each in facts] == ["unknown", "paused", "disabled"]


def test_it_reaches_back_1000_ticks_or_400_days():
    assert len(outcomes(300, since=0, job=JOB.replace(schedule="0 * * * *"))) == 1000
    assert len(outcomes(300, since=0)) == 400


@pytest.mark.parametrize("known", [{}, CATCHING_UP])
def test_the_last_few_launches_give_the_state_that_the_whole_history_does(known):
    chance = random.Random(1)
    for _ in range(300):
        days = sorted(chance.sample(range(-30, 1), chance.randrange(25)))
        runs = [run(chance.choice(history.OUTCOMES), NOON + day * DAY, tick=NOON + day * DAY) for day in days]
        text = "".join(each.line() for each in runs) + "outcome=ran\tdamaged\n"
        whole, last = (
            ledger(300, since=0, runs=log.runs, read_since=log.read_since, **known)
            for log in (history.parse_log(text), history.parse_log(text, depth=6))
        )
        assert judge(Facts(ledger=last)).state == judge(Facts(ledger=whole)).state
        assert last.last_success() == whole.last_success()


def test_a_history_is_bounded_and_keeps_its_last_success():
    text = YESTERDAY.line() + run("failed", NOON).line() * (history.MOST_LINES - 1)
    runs = history.parse(history.extended(text, run("failed", NOON + 60)))
    assert (len(runs), runs[0], runs[-1].started) == (history.KEPT, YESTERDAY, NOON + 60)
