"""Putting a bad night right: a tick run again, a gap filled, and pauses and stops that reach everything."""

import datetime
import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.waiting import wait_for
from support.modules import HOLD, Modules, backdate, command_of, crontab, guard_and_watchdog, hold, launch

pytestmark = pytest.mark.hosts
DAY = 86400
# The latest tick is half a day ago, so that none comes during a test.
LATEST = (int(time.time()) // 3600 - 12) * 3600
DAYS = [LATEST - number * DAY for number in (3, 2, 1, 0)]
BILL = """#!/bin/sh
echo $1 >>/shared/billed
while [ -e /shared/hold-$1 ]; do sleep 0.1; done
[ ! -e /shared/fail-$1 ]
"""
BILLING = {"name": "billing", "job": "/srv/bill $CRONLOCK_TICK", "schedule": f"0 {LATEST % DAY // 3600} * * *"}
both_guards = pytest.mark.parametrize("guard", ["solo", "cronlock"])


def date(epoch):
    return time.strftime("%Y-%m-%d", time.gmtime(epoch))


def cronctl(host, *arguments, check=False):
    return host.run(["cronctl", *map(str, arguments)], check=check, timeout=120)


def outcomes(host, name="billing"):
    return [tick["outcome"] for tick in json.loads(cronctl(host, "ticks", name, "--json", check=True).stdout)["ticks"]]


def billed(host):
    return [int(tick) for tick in host.read("/shared/billed").split()]


def apply_long_ago(host, store, hours, **job):
    """As if the job had been applied then, and no cron had run since."""
    host.write("/srv/bill", BILL, 0o755)
    [entry] = Modules(host).cron_guarded(**job)["jobs"]
    backdate(host, hours)
    if job["guard"] == "cronlock":
        state = f"redis-cli -a hunter2 hmset cronlock.{{cronlock.{job['name']}}}:state"
        store.run(f"{state} proof_since 1 whole_since 1 whole_for 1 spans:1 ''")
    return entry


@pytest.fixture
def billing(fleet_host, store, guard):
    """It has missed four days."""
    return apply_long_ago(fleet_host, store, 4 * 24, **BILLING, guard=guard)


@both_guards
def test_a_tick_runs_once_and_again_only_when_asked(host, modules, billing):
    host.write(f"/shared/fail-{DAYS[1]}", "")
    first = cronctl(host, "run", "billing", "--tick", date(DAYS[1]))
    assert first.returncode == 1 and f"for its tick of {date(DAYS[1])}" in first.stderr
    host.path(f"/shared/fail-{DAYS[1]}").unlink()
    assert "add --again" in cronctl(host, "run", "billing", "--tick", DAYS[1]).stderr
    printed = cronctl(host, "ticks", "billing").stdout.splitlines()[2].split("  ")[0]
    [tick] = modules.cron_guarded_control(name="billing", action="run", tick=printed, again=True)["ticks"]
    assert [run["outcome"] for run in tick["runs"]] == ["failed", "ran"]
    cronctl(host, "run", "billing", "--missed", check=True)
    assert billed(host) == [DAYS[1], DAYS[1], DAYS[3]] and outcomes(host) == ["missed", "ran", "missed", "ran"]


@pytest.mark.parametrize("guard", ["solo"])
def test_bad_input_runs_nothing_and_names_the_cause(host, modules, store, billing):
    apply_long_ago(host, store, 4 * 24, **BILLING | {"name": "often", "schedule": "0 * * * *"}, guard="solo")
    nearest = f"the nearest are {date(DAYS[0])} {LATEST % DAY // 3600:02}:00 UTC and {date(DAYS[1])}"
    for arguments, complaint in [
        (["run", "billing"], "uses CRONLOCK_TICK, which is empty in a run that names no tick: add --tick"),
        (["run", "billing", "--tick", DAYS[0] + 60], nearest),
        (["run", "billing", "--tick", date(LATEST + DAY)], "is in the future"),
        (["run", "billing", "--tick", date(DAYS[0] - DAY)], "older than the job's ledger"),
        (["run", "billing", "--tick", "tuesday"], "'tuesday' is not a time"),
        (["run", "often", "--tick", date(DAYS[1])], "could be any of several"),
        (["run", "billing", "--again"], "add --tick"),
        (["backfill", "billing", "--since", date(DAYS[2]), "--until", date(DAYS[1])], "is after until"),
        (["backfill", "billing", "--since", "2020-01-01"], "older than the job's ledger"),
        (["backfill", "billing", "--since", date(LATEST + 2 * DAY)], "is in the future"),
        (["pause", "billing", "--fleet"], "is a solo job"),
    ]:
        done = cronctl(host, *arguments)
        assert done.returncode and complaint in done.stderr, arguments
    assert "set since" in modules.refusal("cron_guarded_control", name="billing", action="backfill")
    assert billed(host) == [] and "#PAUSED" not in crontab(host)


@both_guards
def test_a_backfill_stops_at_a_failure_and_two_at_once_run_each_tick_once(host, billing):
    backfill = ("backfill", "billing", "--since", date(DAYS[0]))
    assert cronctl(host, *backfill, "--dry-run").stdout.count("missed") == 4 and billed(host) == []
    host.write(f"/shared/fail-{DAYS[1]}", "")
    stopped = cronctl(host, *backfill)
    assert stopped.returncode == 1 and f"stopped at its tick of {date(DAYS[1])}" in stopped.stderr
    assert billed(host) == DAYS[:2] and "add --failed" in cronctl(host, *backfill, "--dry-run").stderr
    host.path(f"/shared/fail-{DAYS[1]}").unlink()
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(cronctl, host, *backfill, "--failed", check=True) for operator in range(2)]
        [each.result() for each in both]
    assert billed(host) == DAYS[:2] + DAYS[1:] and outcomes(host) == ["ran"] * 4


@both_guards
def test_a_rerun_is_refused_if_somebody_has_made_it_since_it_was_planned(host, billing):
    cronctl(host, "run", "billing", "--tick", DAYS[0], check=True)
    seen = {"CRONLOCK_MISSED": f"{DAYS[0]},again={time.time():.3f}"}
    assert [launch(host, billing, env=seen).returncode == 0 for operator in range(2)] == [True, False]
    assert billed(host) == [DAYS[0]] * 2


@pytest.mark.parametrize("guard", ["solo"])
def test_an_interrupted_backfill_finishes_its_run_and_goes_on_where_it_was(host, billing):
    host.write(f"/shared/hold-{DAYS[1]}", "")
    backfill = ["cronctl", "backfill", "billing", "--since", date(DAYS[0])]
    process = host.spawn(["/bin/sh", "-c", 'echo $$ >/shared/pid; exec "$@" 2>/shared/said', "sh", *backfill])
    wait_for(lambda: billed(host) == DAYS[:2], "the second tick")
    host.run(f"kill -{signal.SIGINT.value} {host.read('/shared/pid')}")
    wait_for(lambda: "No further tick" in host.read("/shared/said"), "the interrupt")
    host.path(f"/shared/hold-{DAYS[1]}").unlink()
    assert process.wait(60) == 1 and outcomes(host) == ["ran", "ran", "missed", "missed"]
    host.run(backfill)
    assert billed(host) == DAYS


@pytest.mark.parametrize("guard", ["cronlock"])
def test_a_backfill_stops_at_a_tick_that_may_have_run_since_it_was_planned(host, store, billing):
    host.write(f"/shared/hold-{DAYS[0]}", "")
    process = host.spawn(f"cronctl backfill billing --since {date(DAYS[0])} 2>/shared/said")
    wait_for(lambda: billed(host), "the first tick")
    store.run("redis-cli -a hunter2 flushall")
    host.path(f"/shared/hold-{DAYS[0]}").unlink()
    assert process.wait(60) == 1 and billed(host) == DAYS[:1]
    assert "records of that time may be lost" in host.read("/shared/said")


@pytest.mark.parametrize("guard", ["cronlock"])
def test_a_tick_of_a_schedule_that_this_host_never_had_uses_up_its_period(host, billing, other):
    cronctl(host, "resume", "billing", "--fleet", check=True)  # This tells Redis since when it has had the job.
    other.write("/srv/bill", BILL, 0o755)
    a_minute_later = BILLING | {"schedule": "1" + BILLING["schedule"][1:], "guard": "cronlock"}
    [entry] = Modules(other).cron_guarded(**a_minute_later)["jobs"]
    cronctl(other, "run", "billing", "--tick", LATEST, check=True)
    assert "its period had its run" in launch(other, entry, env={"CRONLOCK_MISSED": str(LATEST + 60)}).stderr
    assert billed(host) == [LATEST]


@both_guards
def test_a_tick_that_falls_due_during_an_old_ones_run_is_made_up_for(fleet_host, store, guard):
    host = fleet_host
    job = BILLING | {"schedule": "* * * * *", "job": "/srv/bill ${CRONLOCK_TICK:-0}"}
    entry = apply_long_ago(host, store, 1, **job, guard=guard)
    wait_for(lambda: time.time() % 60 < 45, "a minute with time left")
    present = int(time.time()) // 60 * 60
    host.write(f"/shared/hold-{present - 600}", "")
    process = host.spawn(["cronctl", "run", "billing", "--tick", str(present - 600)], stderr=subprocess.DEVNULL)
    wait_for(lambda: billed(host), "the old tick")
    launch(host, entry)
    due = int(time.time()) // 60 * 60
    host.path(f"/shared/hold-{present - 600}").unlink()
    assert process.wait(60) == 0 and billed(host) == [present - 600, due]


@pytest.fixture
def other(lab, store):
    other = lab.add_host("other")
    Modules(other).cronlock_config(settings={"host": "store"}, auth="hunter2")
    return other


MAILER = {"name": "mailer", "job": "hostname >>/shared/mailed", "schedule": "@reboot", "guard": "cronlock"}


def test_a_fleet_pause_holds_on_a_new_host_and_through_a_flush_until_a_later_resume(fleet_host, modules, other, store):
    [entry] = modules.cron_guarded(**MAILER)["jobs"]
    pause = {"name": "mailer", "action": "pause", "scope": "fleet", "reason": "broken"}
    assert Modules(fleet_host, check_mode=True).cron_guarded_control(**pause)["changed"]
    assert [modules.cron_guarded_control(**pause)["changed"] for time in range(2)] == [True, False]
    assert "on every host, by root@" in Modules(other).cron_guarded(**MAILER)["warnings"][0]
    [status] = Modules(other).cron_guarded_info()["jobs"]
    assert status["state"] == "paused" and status["pauses"][0]["scope"] == "fleet"
    assert launch(other, entry).stderr == ""
    assert "stays paused" in cronctl(other, "resume", "mailer").stderr
    assert "still paused" in cronctl(other, "resume", "mailer", "--fleet", "--reason", "deploy").stdout

    store.run("redis-cli -a hunter2 flushall")
    assert "Redis had forgotten that" in launch(other, entry).stderr
    assert fleet_host.read("/shared/mailed") == ""
    cronctl(other, "resume", "mailer", "--fleet", check=True)
    launch(fleet_host, entry, check=True)  # It still remembers only the pause.
    assert fleet_host.read("/shared/mailed") == f"{fleet_host.name}\n"


def test_a_second_pause_outlasts_a_resume_between_the_two_that_redis_had_forgotten(fleet_host, modules, other, store):
    [entry] = modules.cron_guarded(**MAILER)["jobs"]
    Modules(other).cron_guarded(**MAILER)
    cronctl(other, "pause", "mailer", "--fleet", check=True)
    cronctl(fleet_host, "resume", "mailer", "--fleet", check=True)
    store.run("redis-cli -a hunter2 flushall")
    cronctl(other, "pause", "mailer", "--fleet", check=True)
    launch(fleet_host, entry)
    assert fleet_host.read("/shared/mailed") == ""


def test_a_job_keeps_a_fleet_pause_that_redis_has_forgotten_through_two_renames(fleet_host, modules, other, store):
    modules.cron_guarded(**MAILER)
    [stale] = Modules(other).cron_guarded(**MAILER)["jobs"]
    modules.cron_guarded(**MAILER | {"name": "postman", "replaces": "mailer", "key": "mailer"})
    cronctl(fleet_host, "pause", "postman", "--fleet", check=True)
    store.run("redis-cli -a hunter2 flushall")
    [entry] = modules.cron_guarded(**MAILER | {"name": "courier", "replaces": "postman", "key": "mailer"})["jobs"]
    launch(fleet_host, entry)
    launch(other, stale)
    assert fleet_host.read("/shared/mailed") == ""


def test_a_fleet_pause_without_redis_pauses_the_host_and_fails(fleet_host, modules, store):
    modules.cron_guarded(**MAILER)
    store.redis.kill()
    done = cronctl(fleet_host, "pause", "mailer", "--fleet")
    assert done.returncode == 1 and "beyond this host" in done.stderr and "#PAUSED" in crontab(fleet_host)


def test_a_move_to_another_redis_needs_a_pause_and_holds_a_host_that_is_left_behind(fleet_host, modules, other, store):
    store.start_redis("--requirepass", "hunter2", port=6380)
    for host in (fleet_host, other):
        [entry] = Modules(host).cron_guarded(**MAILER)["jobs"]
    moved = {"settings": {"host": "store", "port": 6380}, "auth": "hunter2"}
    foreseen = Modules(fleet_host, check_mode=True).cronlock_host(jobs=[MAILER], config=moved)
    assert "store:6380" in foreseen["diff"][0]["after"] and "would be refused" in foreseen["warnings"][0]
    assert "is not paused for the fleet" in modules.refusal("cronlock_config", **moved)

    cronctl(other, "pause", "mailer", "--fleet", check=True)
    modules.cronlock_config(**moved)
    assert launch(fleet_host, entry).stderr == ""
    for host in (fleet_host, other):
        cronctl(host, "resume", "mailer", "--fleet", check=True)
    assert "other hosts have moved it" in launch(other, entry).stderr
    Modules(other).cronlock_config(**moved)
    assert fleet_host.read("/shared/mailed") == ""
    launch(other, entry, check=True)
    assert fleet_host.read("/shared/mailed") == "other\n"
    assert modules.cronlock_config(settings={"host": "store"}, auth="hunter2", old_redis="gone")["changed"]


SLOW = {"name": "slow", "job": HOLD, "schedule": "0 0 1 1 *"}


@pytest.mark.parametrize(
    ("guard", "way"), [("solo", "pause"), ("solo", "disable"), ("cronlock", "remove"), ("cronlock", "fleet")]
)
def test_nothing_new_starts_once_a_job_is_halted(fleet_host, modules, guard, way):
    host = fleet_host
    jobs = [
        {**SLOW, "lock_group": "db"},
        {**SLOW, "name": "next", "job": "touch /shared/started", "lock_group": "db"},
        {**SLOW, "name": "flaky", "job": "echo >>/shared/tries; false", "retries": 2, "retry_delay": "10m"},
    ]
    defaults = {"guard": guard}
    slow, *entries = modules.cron_guarded(jobs=jobs, job_defaults=defaults)["jobs"]
    hold(host, slow)
    waiters = [host.spawn(command_of(entry), stderr=subprocess.PIPE) for entry in entries]
    wait_for(lambda: [job["state"] for job in modules.cron_guarded_info()["jobs"]][1:] == ["waiting"] * 2, "waiters")
    if way in ("pause", "fleet"):
        modules.cron_guarded_control(names=["next", "flaky"], action="pause", scope=way.replace("pause", "host"))
    else:
        change = {"disabled": True} if way == "disable" else {"state": "absent"}
        modules.cron_guarded(jobs=[job | change for job in jobs[1:]], job_defaults=defaults)
    host.write("/shared/finish", "")
    for waiter in waiters:
        assert b"paused, disabled or removed meanwhile" in waiter.communicate(timeout=60)[1]
    assert not host.path("/shared/started").exists() and host.read("/shared/tries") == "\n"


def test_a_waiter_goes_on_through_a_rename_and_stop_finds_a_removed_job(host, modules):
    waiting = {**SLOW, "name": "next", "job": "touch /shared/started", "lock_group": "db"}
    slow, entry = modules.cron_guarded(jobs=[{**SLOW, "lock_group": "db"}, waiting])["jobs"]
    process, _ = hold(host, slow)
    waiter = host.spawn(command_of(entry))
    wait_for(lambda: modules.cron_guarded_info(name="next")["jobs"][0]["state"] == "waiting", "the waiter")
    modules.cron_guarded(jobs=[waiting | {"name": "renamed", "replaces": "next"}], exclusive=True)
    assert cronctl(host, "stop", "slow").stdout == "Stopped slow.\n" and process.wait(30)
    assert waiter.wait(30) == 0 and host.path("/shared/started").exists()
    assert cronctl(host, "stop", "slow").returncode == 4


def test_force_frees_a_job_from_a_dead_host_which_keeps_what_it_had_printed(fleet_host, modules, other):
    job = SLOW | {"job": f"echo half way; {HOLD}", "guard": "cronlock", "output": "keep", "lease": "1h"}
    for host in (fleet_host, other):
        [entry] = Modules(host).cron_guarded(**job)["jobs"]
    _, pid = hold(other, entry)
    so_far = wait_for(lambda: (done := cronctl(other, "output", "slow")).stdout and done, "the output")
    assert so_far.stdout == "half way\n" and "so far" in so_far.stderr
    assert "It runs on other" in cronctl(fleet_host, "stop", "slow").stderr

    relay = other.run("pgrep clk-o").stdout.strip()
    guard, watchdog = guard_and_watchdog(other, pid)
    other.run(f"kill -STOP {guard} {relay}; kill -KILL {watchdog} {guard} {relay} {pid}")
    assert "add --force" in cronctl(fleet_host, "stop", "slow").stderr
    assert cronctl(fleet_host, "stop", "slow", "--force").stdout == "Freed slow from other.\n"
    other.write("/shared/finish", "")
    cronctl(other, "run", "slow", check=True)
    lost = cronctl(other, "output", "slow", "--failed")
    assert lost.stdout == "half way\n" and "lock lost" in lost.stderr


def test_a_pause_names_silent_hosts_and_old_guards_in_one_summary_and_holds_on_the_fleet(lab, store, playbooks):
    hosts = [lab.add_host(f"web{number}", sshd=True) for number in (1, 2, 3, 4)]
    for host in hosts:
        Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2")
        [entry] = Modules(host).cron_guarded(**MAILER)["jobs"]
    for old in hosts[1:3]:
        old.run("sed -i 's/revision [0-9]*/revision 2/' /usr/local/bin/cronlock")
    hosts[3].run("kill $(cat /run/sshd.pid)")
    done = playbooks.run("pause", cronlock_job="mailer", check=False)
    assert done.returncode and "Paused mailer on 3 hosts (web1, web2, web3)." in done.words
    assert "did not reach: web4" in done.words and "skipping" not in done.words
    assert done.words.count("too old to know of fleet pauses") == 1 and "Warning, on web2, web3:" in done.words
    launch(hosts[3], entry, check=True)
    assert hosts[3].read("/shared/mailed") == ""


def test_the_playbooks_take_yaml_dates_and_resume_says_what_is_caught_up(lab, store, playbooks):
    host = lab.add_host("web1", sshd=True)
    apply_long_ago(host, store, 4 * 24, **BILLING, guard="solo", catch_up="20h")
    days = [datetime.date.fromisoformat(date(day)) for day in DAYS]
    playbooks.run("backfill", cronlock_job="billing", cronlock_since=days[1], cronlock_until=days[2])
    assert billed(host) == DAYS[1:3]
    cronctl(host, "pause", "billing", check=True)
    assert f"billing will now catch up its tick of {days[3]}" in playbooks.run("resume", cronlock_job="billing").words
