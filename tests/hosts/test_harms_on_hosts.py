"""What a guard harms, and the sleep in front of one, with real processes."""

import re

import pytest

from lab.waiting import wait_for
from support.modules import HOLD, command_of, crontab, set_crontab

pytestmark = pytest.mark.hosts


def test_only_a_shell_script_that_its_user_can_read_counts_as_a_dispatcher(host, modules):
    text = "#!/bin/sh\nphp artisan schedule:run\n"
    host.write("/srv/run", text, mode=0o755)
    host.write("/srv/roots.sh", text, mode=0o600)
    host.write("/srv/app.log", "ran schedule:run\n")
    host.run("mkfifo /srv/pipe.sh")
    set_crontab(host, "@daily /srv/run\n@daily tail /srv/roots.sh /srv/app.log /srv/pipe.sh\n", "alice")
    adoption = modules.cron_guarded_adopt(user="alice")
    assert [line["line"] for line in adoption["skipped_lines"]] == [1] and len(adoption["jobs"]) == 1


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
