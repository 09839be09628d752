"""The fault campaign's checker finds what it should, the guards pass a short campaign, and broken ones fail it."""

import math
import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import count, islice

import pytest

from chaos import plan
from chaos.checker import Checker, judge
from chaos.jobs import JOBS
from chaos.pace import Waits
from chaos.records import Job, Launch, Outage, Pause, Reading, Run, Setback, Wipe
from chaos.releases import BREAKAGES, Releases
from lab.waiting import wait_for
from support import ROOT

FLEET, LOCAL = Job("report", "cronlock", "root"), Job("sync", "solo", "root")
BILLING = Job("billing", "cronlock", "root", catch_up=14 * 60)
DUMP = replace(BILLING, rerun_if_lost=True)
NUMBERS = count()


def skipped(minute, host="web1", job=FLEET, late=0, **changes):
    """A launch on a clock whose ticks and leases are 60 s."""
    due = 60 * minute
    observed = {"gone": due + late + 1, "status": 200 if job.guard == "cronlock" else 0, **changes}
    return Launch(next(NUMBERS), job, host, tick=due, due=due, began=due + late, **observed)


def ran(minute, host="web1", job=FLEET, late=0, seconds=5, **logged):
    start = 60 * minute + late + 0.5
    run = Run(**{"start": start, "end": start + seconds, "told_tick": 60 * minute, "fence": start, **logged})
    return skipped(minute, host, job, late, run=run, status=0, gone=start + seconds)


def crashed(fault, job=FLEET):
    launch = ran(0, job=job, seconds=10, end=None)
    launch.struck[fault] = launch.gone
    return launch


def found(*launches, outages=(), **more):
    return [violation.kind for violation in Checker(launches, outages, 60, **more).violations()]


def shown(outcome, job=FLEET, minute=0, host="web1"):
    """A ledger that is read long after that minute."""
    return [Reading(job, host, began=10**6, ended=10**6, outcomes={60 * minute: outcome} if outcome else {})]


def test_one_run_a_tick_is_in_order():
    assert found(ran(0), skipped(0, "web2"), skipped(1), ran(1, "web2")) == []


def test_logged_times_show_an_overlap():
    assert found(ran(0, seconds=130), ran(1, "web2"), ran(2, "web3")) == ["overlap", "overlap"]


def test_the_flock_shows_an_overlap_with_a_run_that_logged_no_end():
    assert found(crashed("kill_guard"), ran(1, "web2", found_lock_taken=True)) == ["overlap"]


def test_solo_runs_overlap_only_on_one_host():
    assert found(ran(0, job=LOCAL, seconds=70), ran(1, "web2", LOCAL)) == []
    assert found(ran(0, job=LOCAL, seconds=70), ran(1, "web1", LOCAL)) == ["overlap"]


def test_a_doubled_tick_is_found_whatever_the_guard_calls_it():
    assert found(ran(0), ran(0, "web2", late=20)) == ["doubled_tick"]
    assert found(ran(0), ran(0, "web2", late=20, told_tick=60)) == ["doubled_tick", "wrong_tick"]


@pytest.mark.parametrize("fence", [6, 7])
def test_a_fence_must_rise(fence):
    assert found(ran(0, fence=7), ran(1, fence=fence)) == ["fence_fell"]


def test_no_fault_excuses_a_broken_promise_of_safety():
    second = ran(0, "web2", late=1, fence=0)
    second.struck["freeze_guard"] = 2
    assert found(ran(0), second, outages=[Outage(0, 60)]) == ["overlap", "fence_fell", "doubled_tick"]


@pytest.mark.parametrize("job", [FLEET, LOCAL])
def test_a_tick_may_be_missed_only_while_the_last_run_lasts(job):
    assert found(ran(0, job=job, seconds=70), skipped(1, job=job)) == []
    assert found(ran(0, job=job, seconds=55), skipped(1, job=job)) == ["missed_tick"]


def test_a_late_host_must_run_a_tick_that_the_others_had_to_skip():
    assert found(ran(0, seconds=70), skipped(1), skipped(1, "web2", late=20)) == ["missed_tick"]


def test_a_guard_that_lingers_after_its_job_is_no_excuse():
    lingering = ran(0)
    lingering.gone = 70
    assert found(lingering, skipped(1)) == ["missed_tick"]


def test_an_outage_excuses_only_the_launches_that_it_met():
    assert found(skipped(1), outages=[Outage(50, 70)]) == []
    assert found(skipped(1), outages=[Outage(50, 59), Outage(62, 70)]) == ["missed_tick"]
    assert found(skipped(1, job=LOCAL), outages=[Outage(50, 70)]) == ["missed_tick"]


def test_one_host_being_cut_off_does_not_excuse_the_others():
    assert found(skipped(1), outages=[Outage(50, 70, "web1")]) == []
    assert found(skipped(1), skipped(1, "web2"), outages=[Outage(50, 70, "web1")]) == ["missed_tick"]


def test_a_launch_that_was_killed_may_have_taken_its_tick_with_it():
    assert found(skipped(1, status=-9, struck={"kill_by_name": 60.5}), skipped(1, "web2")) == []


@pytest.mark.parametrize(("outcome", "kinds"), [("lost", []), ("unknown", []), ("missed", ["missed_tick"])])
def test_a_claim_in_vain_excuses_the_other_launches_only_if_the_ledger_shows_it(outcome, kinds):
    killed = skipped(1, status=-9, struck={"kill_by_name": 60.5})
    assert found(killed, skipped(1, "web2", late=70), readings=shown(outcome, minute=1)) == kinds


def test_a_claim_in_vain_does_not_excuse_an_earlier_launch():
    assert found(skipped(1), skipped(1, "web2", late=20, status=-9, struck={"kill_by_name": 80.5})) == ["missed_tick"]


@pytest.mark.parametrize(("fault", "kinds"), [("lose_host", []), ("reboot", ["lost_tick"])])
def test_an_orderly_reboot_leaves_a_waiters_tick_free(fault, kinds):
    waiter = skipped(0, job=BILLING, gone=10, status=143, struck={fault: 10})
    assert found(waiter, for_tick(0, skipped(5, "web2", BILLING))) == kinds


def test_a_lost_host_costs_one_lease():
    launches = [crashed("lose_host"), skipped(1, "web2"), ran(2, "web2")]
    assert found(*launches) == []
    assert [ticks for _, ticks in Checker(launches, [], 60).recoveries()] == [2]


def test_a_guard_and_a_watchdog_that_are_killed_in_turn_cost_one_lease():
    launch = crashed("kill_guard")
    assert found(launch, skipped(1), ran(2)) == ["missed_tick"]
    launch.struck["kill_watchdog"] = launch.struck["kill_guard"]
    assert found(launch, skipped(1), ran(2)) == []


def test_a_killed_job_costs_no_lease():
    assert found(crashed("kill_job"), skipped(1), ran(2)) == ["missed_tick"]


@pytest.mark.parametrize("comes_back", [True, False])
def test_recovery_takes_two_ticks_at_most(comes_back):
    launches = [crashed("lose_host"), skipped(1, "web2"), skipped(2, "web2")] + [ran(3, "web2")] * comes_back
    assert found(*launches) == ["missed_tick", "slow_recovery"]


@pytest.mark.parametrize(
    ("changes", "kind"),
    [({"gone": math.inf}, "stuck"), ({"status": 127}, "guard_error"), ({"output": "Traceback"}, "guard_error")],
)
def test_a_failing_guard_is_found_though_another_host_ran_the_tick(changes, kind):
    assert found(ran(0), skipped(0, "web2", **changes)) == [kind]


def test_no_fault_excuses_saying_that_the_job_cannot_be_executed():
    assert found(skipped(0, status=201, struck={"freeze_guard": 0.5})) == []
    assert found(skipped(0, status=126, struck={"freeze_guard": 0.5})) == ["guard_error"]


def test_a_step_back_of_the_redis_clock_lengthens_only_the_leases_that_it_met():
    launches = [crashed("lose_host"), skipped(1, "web2"), skipped(2, "web2"), ran(3, "web2")]

    def kinds(setback):
        return [violation.kind for violation in judge(launches, [], [setback], 60).violations]

    assert kinds(Setback(at=30, seconds=60)) == []
    assert kinds(Setback(at=30, seconds=20)) == ["missed_tick"]
    assert kinds(Setback(at=-5, seconds=60)) == ["missed_tick", "slow_recovery"]


def test_starvation_excuses_a_lost_lease_and_the_verdict_says_so():
    launch = skipped(0, status=143)
    assert [violation.kind for violation in judge([launch], [], [], 60).violations] == ["missed_tick", "guard_error"]
    launch.starved_for = 30
    verdict = judge([launch], [], [], 60)
    assert verdict.violations == []
    assert [violation.kind for violation in verdict.excused_by_starvation] == ["missed_tick", "guard_error"]


def test_starvation_excuses_no_broken_promise_of_safety():
    launches = [ran(0), ran(0, "web2", late=1, fence=0)]
    for launch in launches:
        launch.starved_for = 30
    kinds = [violation.kind for violation in judge(launches, [], [], 60).violations]
    assert kinds == ["overlap", "fence_fell", "doubled_tick"]


def test_each_tick_that_did_not_run_is_counted_under_its_cause():
    launches = [ran(0, seconds=70), skipped(1), skipped(1, "web2"), skipped(2), skipped(3, struck={"kill_guard": 180})]
    verdict = judge(launches, [Outage(115, 125, "web1")], [], 60)
    causes = ("lock in use", "Redis out of reach", "claimed in vain")
    assert (verdict.violations, verdict.excuses) == ([], {("missed_tick", cause): 1 for cause in causes})


def test_the_wait_of_processes_that_share_a_processor_is_seen():
    spin = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), "sh", "-c", "while :; do :; done"]
    rivals = [subprocess.Popen(spin) for _ in range(2)]
    waits = Waits(window_seconds=60)
    try:
        assert wait_for(lambda: waits.measure([rival.pid for rival in rivals]) > 0.05, "one to wait for the other")
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def for_tick(minute, launch):
    """As a launch of a gated job, whose latest tick was in that minute."""
    launch.after_tick = launch.tick - 60 * minute
    launch.tick = 60 * minute
    if launch.run:
        launch.run.told_tick = launch.tick
    return launch


@pytest.mark.parametrize("job", [BILLING, replace(BILLING, guard="solo")])
def test_a_tick_is_lost_if_a_launch_in_its_window_could_have_run_it(job):
    assert found(for_tick(0, skipped(10, job=job))) == ["lost_tick"]
    assert found(for_tick(0, skipped(15, job=job))) == []
    assert found(for_tick(0, ran(10, job=job))) == []
    assert found(for_tick(0, ran(15, job=job))) == ["wrong_tick"]
    assert found(ran(0, job=job), for_tick(0, ran(10, job=job))) == ["doubled_tick"]


def test_redis_being_down_across_the_minute_does_not_excuse_the_rest_of_the_window():
    down = [Outage(-10, 70), Outage(-9, 69, is_total=True)]
    assert found(skipped(0, job=BILLING), outages=down) == []
    assert found(skipped(0, job=BILLING), for_tick(0, skipped(5, job=BILLING)), outages=down) == ["lost_tick"]


def test_a_flush_excuses_a_late_launch_until_the_proof_has_begun_again():
    flush = [Outage(100, 101, ends_proof=True)]
    assert found(for_tick(0, skipped(5, job=BILLING)), outages=flush) == []
    assert found(for_tick(20, skipped(25, job=BILLING)), outages=flush) == []
    assert found(ran(20, job=BILLING), for_tick(40, skipped(45, job=BILLING)), outages=flush) == ["lost_tick"]
    assert found(ran(0, job=BILLING), for_tick(0, ran(5, job=BILLING)), outages=flush) == ["doubled_tick"]


def test_a_tick_runs_again_only_if_it_was_lost_and_its_job_asks():
    def rerun(job, attempt=2):
        return for_tick(0, ran(5, "web2", job, attempt=attempt))

    assert found(crashed("lose_host", DUMP), rerun(DUMP)) == []
    assert found(crashed("lose_host", DUMP), rerun(DUMP, attempt=1)) == ["doubled_tick"]
    assert found(crashed("lose_host", BILLING), rerun(BILLING)) == ["doubled_tick"]
    assert found(ran(0, job=DUMP), rerun(DUMP)) == ["doubled_tick"]


@pytest.mark.parametrize(("job", "kinds"), [(DUMP, ["lost_tick"]), (BILLING, [])])
def test_a_lost_run_must_start_again_if_its_job_asks(job, kinds):
    assert found(crashed("lose_host", job), for_tick(0, skipped(5, "web2", job))) == kinds


@pytest.mark.parametrize(
    ("failures", "kinds"),
    [
        ([True, False], []),
        ([True, True], []),
        ([True], ["missed_retry"]),
        ([False, False], ["doubled_tick"]),
        ([True, True, True], ["doubled_tick"]),
    ],
)
def test_a_retry_follows_a_failure_as_often_as_the_job_asks(failures, kinds):
    launch = ran(0, job=replace(FLEET, retries=1))
    runs = [Run(index + 1, index + 1.5, attempt=index + 1, has_failed=failed) for index, failed in enumerate(failures)]
    *launch.earlier_runs, launch.run = runs
    assert found(launch) == kinds


@pytest.mark.parametrize(("guard", "across_hosts"), [("cronlock", ["group_overlap"]), ("solo", [])])
def test_members_of_a_group_never_overlap(guard, across_hosts):
    dump, vacuum = (Job(name, guard, "root", lock_group="database") for name in ("dump", "vacuum"))
    assert found(ran(0, job=dump), ran(0, job=vacuum, late=10)) == []
    assert found(ran(0, job=dump), ran(0, job=vacuum, late=1)) == ["group_overlap"]
    assert found(ran(0, job=dump), ran(0, job=vacuum, late=10, found_group_taken=True)) == ["group_overlap"]
    assert found(ran(0, job=dump), ran(0, "web2", vacuum, late=1)) == across_hosts


def daily(launch, day, hour, known_ticks=()):
    launch.job = replace(launch.job, hour=hour)
    launch.day, launch.times = day, (hour, "UTC")
    launch.known_ticks = known_ticks
    return launch


def test_a_day_has_one_run_whatever_its_schedules():
    assert found(daily(ran(0), "Monday", 0), daily(ran(360, "web2"), "Monday", 6)) == ["doubled_period"]
    assert found(daily(ran(0), "Monday", 0), daily(skipped(360, "web2"), "Monday", 6)) == []
    assert found(daily(ran(0), "Monday", 0), daily(skipped(1800, "web2"), "Tuesday", 6)) == ["missed_tick"]


@pytest.mark.parametrize(("known_ticks", "kinds"), [((), []), ((0,), ["doubled_period"])])
def test_lost_data_excuses_a_second_run_only_on_a_host_that_did_not_have_the_first_tick(known_ticks, kinds):
    second = daily(ran(360, "web2"), "Monday", 6, known_ticks)
    assert found(daily(ran(0), "Monday", 0), second, outages=[Outage(100, 101, ends_proof=True)]) == kinds


def test_nothing_starts_by_itself_while_its_fleet_is_paused():
    pause = [Pause(FLEET.name, start=50, clock=50, sure_from=51, sure_until=100, end=101, clock_at_end=101)]
    assert found(ran(0), skipped(1, status=0), ran(2), pauses=pause) == []
    assert found(ran(1), skipped(2), pauses=pause) == ["missed_tick", "ran_while_paused"]
    assert found(by_hand(ran(1), "backfill"), pauses=pause) == []


def by_hand(launch, *command):
    launch.command = command
    return launch


@pytest.mark.parametrize(
    ("has_failed", "command", "kinds"),
    [
        (True, ["backfill"], ["doubled_tick"]),
        (True, ["backfill", "--failed"], []),
        (False, ["backfill", "--failed"], ["doubled_tick"]),
        (False, ["run", "--again"], []),
    ],
)
def test_a_person_runs_a_tick_again_only_by_asking_for_that(has_failed, command, kinds):
    assert found(ran(0, has_failed=has_failed), by_hand(for_tick(0, ran(5)), *command)) == kinds


def test_a_backfill_that_succeeds_leaves_no_tick_missed():
    [reading] = shown("missed", minute=1)
    reading.outcomes[0] = "ran"
    assert found(ran(0), readings=[reading]) == []
    assert found(ran(0), readings=[replace(reading, filled=(0, 3600))]) == ["unfilled_tick"]


def test_a_follower_starts_once_its_leader_has_succeeded_and_no_sooner():
    upload = replace(BILLING, name="upload", after="billing")
    assert found(ran(0, job=BILLING), skipped(0, job=upload), for_tick(0, ran(5, job=upload))) == []
    assert found(ran(0, job=BILLING), ran(0, job=upload)) == ["ran_too_soon"]
    assert found(ran(0, job=BILLING, has_failed=True), for_tick(0, ran(5, job=upload))) == ["ran_too_soon"]
    assert found(ran(0, job=BILLING), for_tick(0, skipped(5, job=upload))) == ["lost_tick"]


OUTCOMES = (None, "ran", "failed", "lost", "running", "waiting", "missed", "superseded", "paused", "unknown")


def accepted(*launches, host="web1", **more):
    job = launches[0].job
    return {
        each for each in OUTCOMES if "wrong_ledger" not in found(*launches, readings=shown(each, job, 0, host), **more)
    }


def test_a_ledger_must_say_what_the_job_logged():
    assert accepted(ran(0)) == {"ran"}
    assert accepted(ran(0, has_failed=True)) == {"failed"}
    assert accepted(crashed("lose_host")) == {"lost", "failed"}
    assert accepted(skipped(0)) == {"missed"}
    assert found(ran(0), readings=shown("ran", minute=1)) == ["wrong_ledger", "wrong_ledger"]


def test_a_ledger_may_say_unknown_only_of_what_a_fault_has_erased():
    flush = [Outage(100, 101, ends_proof=True)]
    assert accepted(ran(0), host="web2", outages=flush) == {"ran", "lost", "unknown"}
    assert accepted(ran(0), host="web1", outages=flush) == {"ran"}
    assert accepted(ran(0), host="web2", outages=[Outage(100, 101)]) == {"ran"}
    assert accepted(ran(0, job=LOCAL), wipes=[Wipe("web1", 100, 101)]) == {"ran", "unknown"}
    assert accepted(ran(0, job=LOCAL), wipes=[Wipe("web2", 100, 101)], outages=flush) == {"ran"}


def test_after_a_wipe_a_history_begins_only_when_a_run_has_ended():
    launches = [ran(0, job=LOCAL, seconds=70), skipped(1, job=LOCAL), ran(2, job=LOCAL)]

    def judged(outcomes):
        reading = Reading(
            LOCAL, "web1", began=10**6, ended=10**6, outcomes=dict(zip((0, 60, 120), outcomes, strict=True))
        )
        return found(*launches, wipes=[Wipe("web1", -20, -10)], readings=[reading])

    assert judged(["ran", "unknown", "ran"]) == []
    assert judged(["ran", "skipped", "unknown"]) == ["wrong_ledger"]


def test_a_host_that_has_left_a_tick_to_a_person_need_not_run_it_when_its_clock_goes_back():
    flush = [Outage(100, 101, ends_proof=True)]
    unproven = skipped(0, job=BILLING, late=300, after_tick=300)
    set_back = skipped(0, job=BILLING, late=600, has_wrong_clock=True)
    assert found(unproven, set_back, outages=flush) == []
    assert found(unproven, replace(set_back, host="web2", disk="web2"), outages=flush) == ["lost_tick"]


def test_a_host_that_takes_redis_for_newer_than_a_tick_may_doubt_the_ticks_before():
    restart = [Outage(-300, -299, is_afresh=True)]
    refused = skipped(20, job=BILLING, late=-1300, after_tick=300)  # Its clock is faked, and Redis's uptime is not.

    def judged(host):
        reading = Reading(BILLING, host, began=10**6, ended=10**6, outcomes={0: "unknown", 1200: "unknown"})
        return found(refused, outages=restart, readings=[reading])

    assert (judged("web1"), judged("web2")) == ([], ["wrong_ledger"])


def test_a_rerun_needs_proof_even_in_the_minute_of_its_tick():
    launches = crashed("vanish", DUMP), skipped(0, "web2", DUMP, late=100)
    assert found(*launches) == ["lost_tick"]
    assert found(*launches, outages=[Outage(-10, -9, ends_proof=True)]) == []


def test_a_backfill_of_a_tick_whose_day_the_campaign_does_not_know_may_supersede_another():
    refused = daily(skipped(360), "Tuesday", 6)
    assert found(replace(daily(ran(0), "", 0), command=("backfill",)), refused) == []
    assert found(replace(daily(ran(0), "Monday", 0), command=("backfill",)), refused) == ["missed_tick"]


@pytest.mark.parametrize("redis", plan.REDIS_FAULTS)
def test_a_seed_fixes_a_plan_with_every_fault_in_it(redis):
    def planned(seed):
        return list(islice(plan.episodes(seed, plan.default_faults(redis), JOBS), 60))

    assert planned(1) == planned(1) != planned(2)
    kinds = {fault.kind for episode in planned(1) for strike in episode for fault in strike.faults}
    assert kinds == set(plan.default_faults(redis))


def test_every_breakage_still_fits_the_source(tmp_path):
    Releases(tmp_path, BREAKAGES)


def campaign(arguments, tmp_path):
    """The exit status, the sum of each row of the table, and all the output."""
    env = {**os.environ, "PYTHONPATH": "tests:collections", "TMPDIR": str(tmp_path)}
    argv = [sys.executable, "-m", "chaos", *arguments.split()]
    done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True, timeout=900)
    rows = re.findall(r"^(\S.{39})([ \d-]+)$", done.stdout, re.M)
    table = {label.strip(): sum(map(int, re.findall(r"\d+", cells))) for label, cells in rows}
    assert table, done.stdout + done.stderr
    return done.returncode, table, done.stdout


@pytest.mark.hosts
@pytest.mark.parametrize(
    ("jobs", "redis"),
    [pytest.param("frequent", "standalone,sentinel", marks=pytest.mark.long), ("gated,daily", "standalone,snapshots")],
)
def test_the_guards_pass_a_short_campaign(jobs, redis, tmp_path):
    status, table, output = campaign(f"--seed 1 --launches 500 --jobs {jobs} --redis {redis}", tmp_path)
    assert status == 0, output
    assert table["runs"] >= 50, output
    assert sum(number for label, number in table.items() if label.startswith("fault")) >= 5, output


@pytest.mark.hosts
@pytest.mark.long
def test_a_broken_guard_fails_the_campaign(tmp_path):
    breakages = "ignores_holder,ignores_port,forgets_ticks,lowers_fence"
    arguments = f"--seed 1 --launches 150 --jobs frequent --redis standalone --faults none --break-guard {breakages}"
    status, table, output = campaign(arguments, tmp_path)
    assert status == 1, output
    assert all(table[f"violation {kind}"] for kind in ("overlap", "doubled_tick", "fence_fell")), output


@pytest.mark.hosts
@pytest.mark.long
def test_a_guard_that_catches_up_wrongly_is_seen_and_so_is_a_ledger_that_hides_a_loss(tmp_path):
    breakages = "solo_never_catches_up,cronlock_needs_no_proof,never_doubts"
    arguments = "--seed 1 --launches 300 --jobs gated --redis standalone --faults redis_idle_flush"
    status, table, output = campaign(f"{arguments} --break-guard {breakages}", tmp_path)
    assert status == 1, output
    assert table["violation lost_tick"], output
    assert table["violation doubled_tick"], output
    assert table["violation wrong_ledger"], output


@pytest.mark.hosts
@pytest.mark.long
def test_a_guard_that_ignores_periods_doubles_a_day(tmp_path):
    arguments = "--seed 1 --launches 400 --jobs daily --tick 2 --redis standalone --faults edit_schedule"
    status, table, output = campaign(f"{arguments} --break-guard ignores_periods", tmp_path)
    assert status == 1, output
    assert table["violation doubled_period"], output
