"""What a guard harms, and the sleep in front of one, with real processes."""

import re

import pytest

from lab.waiting import wait_for
from support.modules import HOLD, command_of, crontab, launch, set_crontab
from support.searches import FIND_THE_GUARD, MISS_THE_GUARD

pytestmark = pytest.mark.hosts
# It knows of the shell that cron starts it with, and of no other parent.
CAREFUL = """#!/bin/sh
pgrep -f "$0" >/shared/found
grep -qvx -e $$ -e $PPID /shared/found && exit 0
echo worked
"""


def test_real_searches_find_a_real_guard_just_where_planning_says(host, modules):
    searches = FIND_THE_GUARD + MISS_THE_GUARD
    steps = "".join(f"{{\n:\n{search}\n}} >/shared/{number}\n" for number, search in enumerate(searches))
    guards = "echo $(pgrep -x solo) $(pgrep -x job-watchdog)\n"
    host.write("/shared/sync.sh", f"#!/bin/bash\n{steps}{guards}", mode=0o755)
    applied = modules.cron_guarded(name="nightly", job="/shared/sync.sh", user="alice")
    guard, watchdog = launch(host, applied["jobs"][0]).stdout.split()
    own_pid = re.compile(rf"(^|^alice +|^ +|(?<=\d) (?=[\d ]+$))({guard}|{watchdog})\b", re.M)
    assert [search for number, search in enumerate(searches) if own_pid.search(host.read(f"/shared/{number}"))] == (
        FIND_THE_GUARD
    )


def test_a_script_that_finds_its_guard_is_left_warned_of_and_found(host, modules):
    host.write("/srv/sync.sh", CAREFUL, mode=0o755)
    host.write("/srv/private.sh", CAREFUL, mode=0o640)
    host.run("mkfifo /srv/pipe")
    set_crontab(host, "@daily /srv/sync.sh\n@daily sh /srv/private.sh\n@daily sh /srv/pipe; /bin/ls\n", "alice")
    assert host.run("/srv/sync.sh", "alice").stdout == "worked\n"
    adoption = modules.cron_guarded_adopt(user="alice")
    found, unread = (line["reason"] for line in adoption["skipped_lines"])
    assert "finds the guard" in found and "alice cannot read '/srv/private.sh'" in unread
    assert len(adoption["jobs"]) == 1

    applied = modules.cron_guarded(name="sync", job="/srv/sync.sh", user="alice", special_time="daily")
    done = launch(host, applied["jobs"][0])
    assert (done.returncode, done.stdout) == (0, "")
    [problem] = [problem for problem in modules.problems() if problem["kind"] == "finds_its_guard"]
    assert problem["severity"] == "warning" and problem["message"] in applied["warnings"]


def test_a_guard_would_harm_none_of_debians_own_daily_scripts(host, modules):
    paths = host.run("ls /etc/cron.daily/*").stdout.split()
    set_crontab(host, "".join(f"@daily {path}\n" for path in paths))
    assert len(modules.cron_guarded_adopt()["jobs"]) == len(paths)


def test_the_twice_a_minute_pair_runs_twice_a_minute_and_never_overlaps(host, modules):
    work = f"echo run >>/shared/runs; {HOLD}"
    original = f"* * * * * {work}\n* * * * * sleep 1; {work}\n"
    set_crontab(host, original)
    first, second = modules.cron_guarded_adopt()["jobs"]
    assert (first["name"], first["port"]) == (second["name"], second["port"]) and modules.problems() == []
    host.start_cron(speed=15)
    wait_for(lambda: "outcome=skipped" in host.syslog(), "the second line to meet the first")
    host.stop_cron()
    assert host.read("/shared/runs") == "run\n" and "port_taken" not in host.syslog()
    host.write("/shared/finish", "")
    wait_for(lambda: "outcome=ran" in host.syslog(), "the run to end")
    before = host.read("/shared/runs")
    for process in [host.spawn(command_of(job)) for job in (second, first)]:
        process.wait(30)
    assert host.read("/shared/runs") == before + "run\nrun\n"

    assert "restore it with state: absent" in modules.refusal("cron_guarded_adopt", guard="cronlock")
    modules.cron_guarded_adopt(state="absent")
    assert crontab(host) == original


def test_a_sleeping_launch_holds_no_lock_is_not_missed_and_is_not_overlooked(host, modules):
    ten_minutes_ago = host.run("date -d '-10 min' '+%M %H * * *'").stdout.strip()
    set_crontab(host, f"{ten_minutes_ago} sleep 1h; echo worked | tee -a /shared/runs\n")
    [job] = modules.cron_guarded_adopt()["jobs"]
    [journal] = host.path("/var/lib/cronlock/0").glob("*.journal")
    journal.write_text(re.sub(r"since=[0-9.]+", f"since={host.now() - 3600:.3f}", journal.read_text()))
    shell = host.spawn(command_of(job))
    wait_for(lambda: host.run("pgrep -x sleep", check=False).stdout, "the sleep")
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "never_run"
    assert modules.cron_guarded_control(name=job["name"], action="run")["stdout"] == "worked\n"

    successor = {"name": "new", "job": "echo new", "port": 4000, "replaces": [job["name"]]}
    assert "is in its sleep" in modules.refusal("cron_guarded", **successor)
    waited = modules.attempt("cron_guarded_control", name=job["name"], action="pause", wait=0)
    assert waited["unfinished"] == [job["name"]]
    assert modules.cron_guarded_control(name=job["name"], action="stop")["changed"]
    assert shell.wait(30) != 0 and host.read("/shared/runs") == "worked\n"
