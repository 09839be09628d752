"""The fault campaign's checker finds what it should, the guards pass a short campaign, and broken ones fail it."""

import math
import os
import re
import subprocess
import sys
from itertools import count, islice

import pytest

from chaos import plan
from chaos.checker import Checker
from chaos.records import Job, Launch, Outage, Run
from chaos.releases import BREAKAGES, Releases
from support import ROOT

FLEET, LOCAL = Job("report", "cronlock", "root"), Job("sync", "solo", "root")
NUMBERS = count()


def skipped(minute, host="web1", job=FLEET, late=0, **changes):
    """A launch on a clock whose ticks and leases are 60 s."""
    due = 60 * minute
    observed = {"gone": due + late + 1, "status": 200 if job is FLEET else 0, **changes}
    return Launch(next(NUMBERS), job, host, tick=due, due=due, began=due + late, **observed)


def ran(minute, host="web1", job=FLEET, late=0, seconds=5, **logged):
    start = 60 * minute + late + 0.5
    run = Run(**{"start": start, "end": start + seconds, "told_tick": 60 * minute, "fence": start, **logged})
    return skipped(minute, host, job, late, run=run, status=0, gone=start + seconds)


def crashed(fault, job=FLEET):
    launch = ran(0, job=job, seconds=10, end=None)
    launch.struck[fault] = launch.gone
    return launch


def found(*launches, outages=()):
    return [violation.kind for violation in Checker(launches, outages, 60).violations()]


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


def test_a_lost_host_costs_one_lease():
    launches = [crashed("lose_host"), skipped(1, "web2"), ran(2, "web2")]
    assert found(*launches) == []
    assert [ticks for _, ticks in Checker(launches, [], 60).recoveries()] == [2]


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


@pytest.mark.parametrize("redis", ["standalone", "sentinel"])
def test_a_seed_fixes_a_plan_with_every_fault_in_it(redis):
    def planned(seed):
        return list(islice(plan.episodes(seed, plan.default_faults(redis)), 30))

    assert planned(1) == planned(1) != planned(2)
    kinds = {fault.kind for episode in planned(1) for strike in episode for fault in strike.faults}
    assert kinds == set(plan.default_faults(redis))


def test_every_breakage_still_fits_the_source(tmp_path):
    Releases(tmp_path, BREAKAGES)


def campaign(arguments, tmp_path):
    """The exit status, the sum of each row of the table, and all the output."""
    env = {**os.environ, "PYTHONPATH": "tests:collections", "TMPDIR": str(tmp_path)}
    argv = [sys.executable, "-m", "chaos", *arguments.split()]
    done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True, timeout=400)
    rows = re.findall(r"^(\S.{31})([ \d-]+)$", done.stdout, re.M)
    table = {label.strip(): sum(map(int, re.findall(r"\d+", cells))) for label, cells in rows}
    assert table, done.stdout + done.stderr
    return done.returncode, table, done.stdout


@pytest.mark.hosts
def test_the_guards_pass_a_short_campaign(tmp_path):
    status, table, output = campaign("--seed 1 --launches 500", tmp_path)
    assert status == 0, output
    assert table["runs"] >= 50, output
    assert sum(number for label, number in table.items() if label.startswith("fault")) >= 5, output


@pytest.mark.hosts
def test_a_broken_guard_fails_the_campaign(tmp_path):
    breakages = "ignores_holder,ignores_port,forgets_ticks,lowers_fence"
    arguments = f"--seed 1 --launches 150 --redis standalone --faults none --break-guard {breakages}"
    status, table, output = campaign(arguments, tmp_path)
    assert status == 1, output
    assert all(table[f"violation {kind}"] for kind in ("overlap", "doubled_tick", "fence_fell")), output
