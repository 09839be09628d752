"""The promises of the lease, under random faults. __main__.py is the long mode."""

from collections import Counter
from dataclasses import replace

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.ledger import Ledger

from lease import timed_redis
from lease.catch_up_model import CatchingUpFleet
from lease.changes_model import ChangingFleet
from lease.following_model import FollowedFleet
from lease.model import Fleet
from lease.walks import BrokenPromise, explore

pytestmark = pytest.mark.redis
SEED = 1
LAUNCHES = 1000
CASES = {
    Fleet: ["granted", "held", "claimed", "grace", "settling", "renewed", "revoked", "runs of the original"],
    CatchingUpFleet: [
        "late starts",
        "unproven",
        "runs with --missed",
        "tick_waits",
        "retries",
        "reruns",
        "given_up",
        "starts after a wait",
        "ticks taken from a waiter",
        "restarts with proof",
    ],
    ChangingFleet: [
        "edits of the hour",
        "edits of the zone",
        "edits of the name",
        "new hosts",
        "cloned hosts",
        "ticks of a day that had its run",
        "late starts",
        "reruns",
        "ticks run by name",
        "ticks run again",
        "launches while paused",
        "ledger entries compared",
    ],
    FollowedFleet: ["launches that wait for a leader", "runs after a leader"],
}
# The Lua that is replaced, what takes its place, and what the model must say.
BREAKAGES = {
    "no wait after lost data": ("if wait > 0 then", "if false then", "overlap"),
    "no proof is needed": ("if needs_proof and not has_proof(request.tick)", "if false", "without proof|twice"),
    "proof outlasts a snapshot": ("== incarnation() or has_survived", "~= ''", "without proof|twice"),
    "proof outlasts no restart": (" or has_survived", "", "would be lost|by hand would double"),
    "a waiter keeps its tick": ("save({unstarted = request.token})", "", "would be lost"),
    "a start is not noted": ("if not request.is_unstarted then", "if false then", "double|twice|rise"),
    "a tick is not given back": ("unlist('ticks', request.tick)", "", "would be lost"),
    "an ended tick stays open": ("if is_loss and not is_given_up then", "if true then", "not lost runs again"),
    "a retry is not noted": ("save({open_attempt = request.attempt})", "", "attempt does not rise"),
}
BREAKAGES_OF_THE_LEDGER = {
    "periods are ignored": ("if rival and not is_rerun then", "if false then", "a day has two runs"),
    "a failure is hidden": ("record_end(request.outcome, '')", "record_end('ran', '')", "wrongly has a tick as ran"),
    "a pause is ignored": (
        "if paused_at() ~= '' and request.kind",
        "if false and request.kind",
        "while its fleet is paused",
    ),
    "a loss is not seen": ("local whole = whole_since() or present", "local whole = 0", "as missed|two runs"),
}


@pytest.mark.parametrize("fleet", CASES)
def test_the_promises_hold_in_any_order_of_events(client, fleet):
    tally = Counter()
    explore([fleet], client, SEED, LAUNCHES, tally)
    assert [case for case in CASES[fleet] if not tally[case]] == []


def test_a_grant_from_while_a_claim_was_lost_stands_though_its_reply_comes_after_the_claim_is_back(client):
    fleet = Fleet(client, Counter())
    fleet.configure(grace=-1)
    fleet.next_tick_comes(fate="runs")
    fleet.job_runs_until_its_last_moment()
    fleet.redis_loses_keys((timed_redis.STATE,))
    fleet.next_tick_comes(fate="runs")
    fleet.job_ends(then="releases")
    fleet.cron_launches(ticks_ahead=-1, is_reply_lost=True, gives_back=False)
    fleet.release_arrives_late(pick=0)
    fleet.ask_again(pick=0)
    assert fleet.jobs() == fleet.launches[-1:]


def test_a_run_that_could_not_tell_redis_of_its_end_does_not_hide_the_loss_of_the_next(client):
    fleet = ChangingFleet(client, Counter())
    fleet.configure(catches_up=False, reruns=False)
    fleet.cron_is_down(rounds=3)
    fleet.round_comes(order=[0], fate="is cut off", meanwhile="nothing", is_first_cut_off=False)
    fleet.operator_names_a_tick_that_ran(place=0, pick=0, is_again=True, fate="host crashes")
    fleet.leave_the_tick()
    [tick] = fleet.hosts[0].ledger().ticks()
    assert [run.outcome for run in tick.runs] == ["ran", "lock_lost"]


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_a_lost_run_starts_again_though_its_job_was_renamed_meanwhile(client, is_cut_off):
    fleet = ChangingFleet(client, Counter())
    fleet.configure(catches_up=True, reruns=True)
    fleet.cron_is_down(rounds=3)
    fleet.round_comes(order=[0], fate="host crashes", meanwhile="nothing", is_first_cut_off=False)
    fleet.operator_edits("name", pick=0, reaches=[1], is_cut_off=is_cut_off)
    fleet.cron_comes_again(place=1, fate="ran", meanwhile="nothing")
    assert [run.outcome for run in fleet.runs] == ["lost", "ran"]


def test_a_person_can_run_a_tick_again_whose_third_loss_no_launch_has_yet_seen(client):
    fleet = ChangingFleet(client, Counter())
    fleet.configure(catches_up=True, reruns=True)
    fleet.cron_is_down(rounds=3)
    fleet.round_comes(order=[0], fate="host crashes", meanwhile="nothing", is_first_cut_off=False)
    for place in (1, 2):
        fleet.cron_comes_again(place, fate="host crashes", meanwhile="nothing")
    fleet.operator_names_a_tick_that_ran(place=0, pick=0, is_again=True, fate="ran")
    fleet.cron_comes_again(place=1, fate="ran", meanwhile="nothing")
    assert [run.outcome for run in fleet.runs] == ["lost", "lost", "lost", "ran"]
    assert [tick.outcome for tick in fleet.hosts[2].ledger().ticks()] == ["ran"]


def test_a_day_whose_record_is_lost_has_no_second_run_thirty_hours_later_in_another_zone(client):
    fleet = ChangingFleet(client, Counter())
    fleet.configure(catches_up=False, reruns=False)
    fleet.job = replace(fleet.job, hour=0, timezone="Asia/Dhaka")
    fleet.rollout_goes_on(reaches=[0, 1], is_cut_off=False)
    fleet.day_goes_by(order=[0], fate="ran", meanwhile="nothing")
    fleet.redis_fails(pick=0, how="flush")
    fleet.job = replace(fleet.job, hour=18, timezone="America/Regina")
    fleet.rollout_goes_on(reaches=[0, 1], is_cut_off=False)
    fleet.day_goes_by(order=[1], fate="ran", meanwhile="nothing")
    assert len(fleet.runs) == 1


@pytest.mark.parametrize("how", ["flush", "failover"])
@pytest.mark.parametrize("is_lost_again", [False, True])
def test_a_loss_of_data_costs_a_follower_its_tick_only_if_it_comes_after_that_tick(client, how, is_lost_again):
    fleet = FollowedFleet(client, Counter())
    fleet.configure(catches_up=False, reruns=False, followers_hour=6)
    fleet.cron_is_down(rounds=3)
    fleet.redis_fails(pick=0, how=how)
    fleet.begin_round()
    fleet.launch_follower(fleet.hosts[0])  # It is on time, and its leader has yet to run.
    fleet.redis_saves()
    ChangingFleet.cron_launches(fleet, fleet.hosts[1])
    if is_lost_again:
        fleet.redis_fails(pick=0, how=how)
    fleet.follower_comes_again(place=1, is_cut_off=False)
    assert len(fleet.followers_runs) == (0 if is_lost_again else 1)


def test_a_new_host_does_not_follow_an_old_success_when_redis_has_lost_the_schedules(client):
    fleet = FollowedFleet(client, Counter())
    fleet.configure(catches_up=False, reruns=False, followers_hour=18)
    fleet.day_goes_by(order=[0], fate="ran", meanwhile="nothing")
    fleet.redis_fails(pick=0, how="flush")
    fleet.cron_is_down(rounds=4)  # The leader misses a day.
    fleet.host_is_replaced(place=2, original=None)
    fleet.operator_names_a_tick_that_ran(place=0, pick=0, is_again=True, fate="ran")
    fleet.cron_is_down(rounds=1)
    fleet.round_comes(order=[2], fate="ran", meanwhile="nothing", is_first_cut_off=False)
    assert (len(fleet.runs), fleet.followers_runs) == (2, [])


@pytest.mark.parametrize("name", BREAKAGES | BREAKAGES_OF_THE_LEDGER)
def test_the_model_sees_a_broken_script(client, monkeypatch, name):
    right, wrong, complaint = (BREAKAGES | BREAKAGES_OF_THE_LEDGER)[name]
    text_of = timed_redis.text_of
    monkeypatch.setattr(timed_redis, "text_of", lambda script: text_of(script).replace(right, wrong))
    with pytest.raises(BrokenPromise, match=f"^.*({complaint})"):
        explore([CatchingUpFleet if name in BREAKAGES else ChangingFleet], client, SEED, LAUNCHES, Counter())


@pytest.mark.parametrize(
    "answer, complaint", [(None, "before its leader"), ("no", "follower's tick is lost|never runs")]
)
def test_the_model_sees_a_follower_that_misreads_its_leader(client, monkeypatch, answer, complaint):
    monkeypatch.setattr(Ledger, "why_not_to_follow", lambda ledger, moment: answer)
    with pytest.raises(BrokenPromise, match=f"^.*({complaint})"):
        explore([FollowedFleet], client, SEED, LAUNCHES, Counter())
