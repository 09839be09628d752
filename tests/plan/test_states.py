"""The state of a job, from the facts about it."""

import random

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model import history
from ansible_collections.ops.cronlock.plugins.module_utils._model.history import Run
from ansible_collections.ops.cronlock.plugins.module_utils._model.holders import Holder
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.schedule import Schedule
from ansible_collections.ops.cronlock.plugins.module_utils._model.states import Facts, judge

from support.times import BERLIN, epoch

NOON = 1_780_315_200  # 2026-06-01 12:00 UTC
HOUR = 3600
DAY = 24 * HOUR
JOB = Job(guard="cronlock", name="billing", key="billing")
CATCHING_UP = {"job": JOB.replace(catch_up=HOUR), "proof_since": NOON - DAY}


def run(outcome, started, seconds=1, **fields):
    return Run(outcome=outcome, exit_code=0, started=started, ended=started + seconds, host="web1", **fields)


YESTERDAY = run("ran", NOON - DAY)


def status(after, schedule="0 12 * * *", offset=0, **facts):
    """So many seconds after noon, of a job that ran yesterday."""
    facts = Facts(**{"job": JOB, "schedule": Schedule(schedule), "runs": (YESTERDAY,), **facts})
    return judge(facts, NOON + after, lambda instant: offset)


def test_a_tick_is_missed_once_it_is_two_minutes_old():
    assert status(119).state.value == "ok"
    missed = status(120)
    assert (missed.state.value, missed.open_tick) == ("missed", NOON)
    assert "2026-06-01 12:00:00 UTC did not run: no launch" in missed.reason


def test_the_tick_is_that_of_the_jobs_zone():
    assert status(200, "0 21 * * *", offset=9 * HOUR).open_tick == NOON
    assert status(200, "0 21 * * *", runs=(run("ran", NOON - 15 * HOUR),)).state.value == "ok"


def test_a_time_that_daylight_saving_skips_is_missed_if_cron_does_not_make_up_for_it():
    jump = epoch("2026-03-29T03:00:00+02:00")
    facts = Facts(job=JOB, schedule=Schedule("30 2 * * *"), runs=(run("ran", epoch("2026-03-28T02:30:00+01:00")),))
    assert [judge(facts, jump + after, BERLIN).state.value for after in (119, 120)] == ["ok", "missed"]


def test_a_random_delay_puts_the_verdict_off():
    assert [status(after, longest_delay=600).state.value for after in (719, 720)] == ["ok", "missed"]


def test_missed_holds_until_the_next_run_though_new_ticks_come():
    assert {status(after, "* * * * *").state.value for after in range(0, 300, 7)} == {"missed"}
    assert status(DAY + 5).state.value == "missed"
    assert status(300, runs=(YESTERDAY, run("ran", NOON + 250))).state.value == "ok"
    assert status(300, runs=(YESTERDAY, run("failed", NOON + 250))).state.value == "failing"


def test_a_tick_from_before_the_job_had_its_schedule_is_not_missed():
    assert status(300, since=NOON + 1, runs=()).state.value == "never_run"
    assert status(300, since=NOON, runs=()).state.value == "missed"
    assert status(300, since=NOON + 1, runs=(), **CATCHING_UP).state.value == "never_run"


@pytest.mark.parametrize(
    "facts",
    [
        {"runs": (YESTERDAY, run("skipped", NOON))},
        {"runs": (run("ran", NOON - DAY, seconds=DAY + 10),)},
        {"local_runs": (run("ran_elsewhere", NOON),)},
        {"claimed": (NOON,)},
    ],
)
def test_a_tick_that_overlapped_or_ran_elsewhere_is_not_missed(facts):
    assert status(300, **facts).state.value == "ok"


@pytest.mark.parametrize(("outcome", "why"), [("redis_down", "Redis did not answer"), ("port_taken", "its port")])
def test_a_launch_that_could_not_start_the_job_is_never_ok(outcome, why):
    runs = (YESTERDAY, run(outcome, NOON))
    assert status(30, runs=runs).state.value == "failing"
    assert status(300, runs=runs).state.value == "missed" and why in status(300, runs=runs).reason


def test_a_tick_waits_for_as_long_as_it_will_be_caught_up():
    assert [status(after, **CATCHING_UP).state.value for after in (5, 300, HOUR, HOUR + 1)] == [
        *("ok", "waiting", "waiting", "missed")
    ]
    assert status(30, runs=(run("redis_down", NOON),), **CATCHING_UP).state.value == "waiting"
    assert status(300, runs=(YESTERDAY, run("skipped", NOON)), **CATCHING_UP).state.value == "waiting"
    assert status(300, claimed=(NOON,), **CATCHING_UP).state.value == "ok"


@pytest.mark.parametrize("proof_since", [None, NOON + 1])
def test_without_proof_it_is_missed_at_once(proof_since):
    missed = status(300, **CATCHING_UP | {"proof_since": proof_since})
    assert missed.state.value == "missed" and "no proof" in missed.reason


def test_a_guards_own_verdict_outlasts_the_journal_that_it_began():
    runs = (YESTERDAY, run("missed", NOON + 300))
    assert status(2 * HOUR, since=NOON + 300, runs=runs).open_tick == NOON


@pytest.mark.parametrize(
    ("holding", "state", "why"),
    [
        ({"silent_for": 9.9}, "running", "held by pid 7"),
        ({"silent_for": 10, "expires_in": 60, "is_stuck": True}, "lost", "lease ends at 2026-06-01 12:06:00 UTC"),
        ({"phase": "group"}, "waiting", "group"),
        ({"phase": "retry", "attempt": 3}, "waiting", "attempt 3"),
        ({"phase": "background", "is_stuck": True}, "stuck", "release_on_exit"),
    ],
)
def test_a_held_lock_is_judged_by_its_holder(holding, state, why):
    holding = dict(holding)
    found = status(300, is_stuck=holding.pop("is_stuck", False), holder=Holder(unseen="pid 7", **holding))
    assert (found.state.value, found.open_tick) == (state, None) and why in found.reason


def test_a_vanished_run_is_lost_and_is_owed_again_only_if_the_job_asks():
    facts = {
        **CATCHING_UP,
        "vanished": history.vanished_run(host="web2", name="", started=NOON + 1),
        "claimed": (NOON,),
    }
    assert (status(90, **facts).state.value, status(90, **facts).open_tick) == ("lost", None)
    facts["may_start_again"] = True
    assert (status(90, **facts).state.value, status(90, **facts).open_tick) == ("lost", NOON)


def test_a_tick_that_another_job_took_with_their_key_is_missed():
    found = status(300, claimed=(NOON,), rival_runs=(run("ran", NOON, job="dump"),))
    assert found.state.value == "missed" and "'dump' had its key" in found.reason
    assert status(300, runs=(run("ran", NOON),), rival_runs=(run("ran", NOON + 60, job="dump"),)).state.value == "ok"


def test_what_is_not_known_or_not_meant_to_run_is_not_judged():
    assert status(300, why_unknown="no answer").state.value == "unknown"
    assert status(300, why_disabled="commented out").state.value == "disabled"
    assert status(300, why_paused="for a deploy").state.value == "paused"


@pytest.mark.parametrize("facts", [{}, CATCHING_UP])
def test_the_last_run_of_each_outcome_gives_the_state_that_the_whole_history_does(facts):
    chance = random.Random(1)
    for _ in range(300):
        starts = sorted(chance.sample(range(NOON - 900, NOON + 300, 2), chance.randrange(12)))
        lines = [run(chance.choice(history.OUTCOMES), started).line() for started in starts]
        text = "".join(lines) + "outcome=ran\tdamaged\n"
        whole, latest = history.parse(text), history.parse_latest(text)
        assert sorted(run.outcome for run in latest) == sorted({run.outcome for run in whole})
        assert status(300, runs=tuple(latest), **facts) == status(300, runs=tuple(whole), **facts)
        more = history.parse_latest(text, most=3)
        assert more[-3:] == whole[-3:] and sum(run.outcome == "ran" for run in more) <= 3
