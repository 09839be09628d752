"""What a run leaves behind, and what cron_guarded_info and cron_guarded_control make of it."""

import re
from datetime import UTC, datetime

import pytest

from lab.waiting import wait_for
from support.modules import HOLD, Modules, backdate, crontab, hold, launch, set_crontab

pytestmark = pytest.mark.hosts


def info_of(modules, **options):
    [job] = modules.cron_guarded_info(**options)["jobs"]
    return job


def outcomes(job):
    return [(run["outcome"], run["exit_code"], run["count"]) for run in reversed(job["history"])]


def test_each_solo_launch_leaves_a_syslog_line_a_history_and_metrics(host, modules):
    name = 'say "50%" \\'
    options = {"name": name, "job": "eval $DO", "user": "alice", "timeout": 4, "metrics_dir": "/var/lib/node"}
    [job] = modules.cron_guarded(**options)["jobs"]
    assert (info_of(modules)["last_run"], info_of(modules)["running"]) == (None, False)
    for action in ("true", "exit 3"):
        launch(host, job, env={"DO": action})
    host.write("/shared/again", job["entry"].split(None, 5)[-1])
    launch(host, job, env={"DO": "sh /shared/again; sh /shared/again; sleep 60"})
    found = info_of(modules)
    assert outcomes(found) == [("ran", 0, 1), ("failed", 3, 1), ("skipped", 0, 2), ("timed_out", 142, 1)]
    assert (found["last_run"], found["last_success"]) == (found["history"][0], found["history"][-1]["ended"])
    logged = wait_for(
        lambda: "timed_out" in host.syslog() and re.findall(r"solo\[\d+\]: outcome=(\w+)", host.syslog()), "syslog"
    )
    assert logged == ["ran", "failed", "skipped", "skipped", "timed_out"]
    samples = dict(
        re.findall(
            r'^cronlock_(\w+)\{name="say \\"50%\\" \\\\",.*\} (\S+)$', host.run("cat /var/lib/node/*.prom").stdout, re.M
        )
    )
    assert (samples["last_exit_code"], samples["skips"]) == ("142", "0") and float(
        samples["last_duration_seconds"]
    ) >= 3.9
    assert (
        int(float(samples["last_success_timestamp_seconds"]))
        == datetime.fromisoformat(found["last_success"]).timestamp()
    )
    modules.cron_guarded(**options, state="absent")
    assert host.run("ls /var/lib/node").stdout == ""


def test_history_is_bounded_keeps_the_last_success_and_survives_damage(host, modules):
    [job] = modules.cron_guarded(name="a", job="exit $CODE")["jobs"]
    launch(host, job, env={"CODE": "0"})
    launch(host, job, env={"CODE": "1"})
    [history] = host.path("/var/lib/cronlock/0").glob("*.history")
    success, failure = history.read_text().splitlines(keepends=True)
    history.write_text(success + failure * 1199)
    launch(host, job, env={"CODE": "1"})
    assert outcomes(info_of(modules, history=2000)) == [("ran", 0, 1)] + [("failed", 1, 1)] * 1099
    host.run("head -c 100000 /dev/urandom >$(ls /var/lib/cronlock/0/*.history)")
    assert info_of(modules)["last_run"] is None
    assert launch(host, job, env={"CODE": "2"}).stderr == ""
    assert outcomes(info_of(modules)) == [("failed", 2, 1)]


@pytest.mark.parametrize(
    ("trouble", "state"),
    [("cat /dev/zero >/var/lib/cronlock/fill", "failing"), ("mount -o remount,ro /var/lib/cronlock", "unknown")],
)
def test_a_full_or_read_only_disk_never_stops_a_job(host, modules, trouble, state):
    host.run("mkdir /var/lib/cronlock; mount -t tmpfs -o size=64k,mode=755 none /var/lib/cronlock")
    [job] = modules.cron_guarded(name="a", job="echo ran; exit 3", metrics_dir="/var/lib/cronlock/node")["jobs"]
    backdate(host)
    host.run(trouble, check=False)
    done = launch(host, job)
    assert (done.returncode, done.stdout, done.stderr) == (3, "ran\n", "")
    assert info_of(modules)["state"] == state


def test_a_fleet_jobs_state_is_the_same_from_any_host(lab, fleet_host, modules, store):
    other = lab.add_host("web2")
    Modules(other).cronlock_config(settings={"host": "store", "reconnect_attempts": 0}, auth="hunter2")
    slow = {"name": "slow", "job": HOLD, "guard": "cronlock", "special_time": "yearly"}
    [job] = modules.cron_guarded(**slow)["jobs"]
    Modules(other).cron_guarded(**slow)
    process, _ = hold(fleet_host, job)
    assert launch(other, job).returncode == 200
    found = info_of(Modules(other))
    assert (found["running"], found["holder"]["host"], found["skips"]) == (True, "web1", 0)
    assert found["next_run"] == f"{datetime.now(UTC).year + 1}-01-01T00:00:00Z"
    fleet_host.write("/shared/finish", "")
    process.wait(30)
    assert [info_of(Modules(other))["last_run"][field] for field in ("outcome", "host")] == ["ran", "web1"]
    store.redis.kill()
    assert launch(other, job).returncode == 201
    found = info_of(Modules(other))
    assert (
        outcomes(found) == [("ran_elsewhere", 200, 1), ("redis_down", 201, 1)]
        and "cannot reach" in found["redis_error"]
    )
    assert re.findall(r"cronlock\[\d+\]: outcome=(\w+)", other.syslog()) == ["ran_elsewhere", "redis_down"]


def test_info_lists_hand_written_and_unguarded_jobs(host, modules):
    set_crontab(
        host, "@daily /usr/local/bin/solo -port=3000 true\n#@daily off\n@reboot PGPASSWORD=hunter2 dump \udcff\n", "bob"
    )
    modules.cronlock_guards()
    host.run("solo -port=3000 true", "bob")
    found = modules.cron_guarded_info()
    assert [(job["kind"], job["port"], job["last_run"]["outcome"]) for job in found["jobs"]] == [
        ("hand_written", 3000, "ran")
    ]
    assert [(line["user"], line["line"], line["command"]) for line in found["unguarded"]] == [
        ("bob", 3, "PGPASSWORD=******** dump ?")
    ]


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_pause_run_stop_and_resume(fleet_host, modules, dry, guard):
    def control(action, modules=modules):
        return modules.attempt("cron_guarded_control", name="slow", action=action)

    [job] = modules.cron_guarded(name="slow", job=f"trap '' TERM; {HOLD}; echo $LOGNAME", user="alice", guard=guard)[
        "jobs"
    ]
    original = crontab(fleet_host, "alice")
    assert [control("pause")["changed"], control("pause")["changed"], info_of(modules)["paused"]] == [True, False, True]
    assert [problem["kind"] for problem in modules.problems()] == ["paused"]
    process, pid = hold(fleet_host, job)
    assert "did not run" in control("run")["msg"] and "held by pid" in control("run")["stderr"]
    assert control("stop", dry)["changed"] and process.poll() is None
    assert control("stop")["changed"] and not fleet_host.path(f"/proc/{pid}").exists()
    assert (info_of(modules)["last_run"]["outcome"], control("stop")["changed"]) == ("stopped", False)
    fleet_host.write("/shared/finish", "")
    assert control("run")["stdout"] == "alice\n"
    assert control("resume")["changed"] and crontab(fleet_host, "alice") == original


def test_stop_ends_a_daemon_that_kept_the_lock_of_an_adopted_line(host, modules):
    host.write("/shared/daemon", f"setsid sh -c '{HOLD}' >/dev/null 2>&1 &\n")
    set_crontab(host, "@daily solo -port=3000 sh /shared/daemon\n")
    [job] = modules.cron_guarded_adopt()["jobs"]
    process, pid = hold(host, job)
    assert process.wait(30) == 0 and info_of(modules)["running"]
    assert int(pid) in modules.cron_guarded_control(name=job["name"], action="stop")["stopped"]
    wait_for(lambda: not info_of(modules)["running"], "the lock to be free")


def series(host):
    lines = host.run("cat /var/lib/node/*.prom").stdout.splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if line.startswith("cronlock_"))


def sample(host, name):
    return next((float(value) for key, value in series(host).items() if key.startswith(f"cronlock_{name}{{")), None)


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_a_job_has_series_before_its_first_launch_and_they_are_the_guards_own(fleet_host, modules, guard):
    options = {"name": "a", "job": "true", "user": "alice", "guard": guard, "metrics_dir": "/var/lib/node"}
    [job] = modules.cron_guarded(**options)["jobs"]
    applied = series(fleet_host)
    assert sample(fleet_host, "last_success_timestamp_seconds") == sample(fleet_host, "skips") == 0
    assert sample(fleet_host, "applied_timestamp_seconds") > 0
    assert not modules.cron_guarded(**options)["changed"] and series(fleet_host) == applied
    launch(fleet_host, job, env={"CRONLOCK_NOW": "yes"})
    launched = series(fleet_host)
    assert [key.partition("{")[0] for key in applied if key not in launched] == ["cronlock_applied_timestamp_seconds"]
    assert not modules.cron_guarded(**options)["changed"] and series(fleet_host) == launched


@pytest.mark.parametrize("loss", ["rm /var/lib/node/*", "truncate -s 0 /var/lib/node/*", "rm -r /var/lib/node"])
def test_lost_series_come_back_from_the_history_at_the_next_apply(host, modules, dry, loss):
    options = {"name": "a", "job": "true", "user": "alice", "metrics_dir": "/var/lib/node"}
    [job] = modules.cron_guarded(**options)["jobs"]
    launch(host, job)
    before = {key: pytest.approx(float(value), abs=0.01) for key, value in series(host).items()}
    host.run(loss)
    assert dry.cron_guarded(**options)["changed"] and modules.cron_guarded(**options)["changed"]
    assert {key: float(value) for key, value in series(host).items()} == before


def test_lost_series_come_back_at_the_next_launch_even_if_it_fails(host, modules):
    [job] = modules.cron_guarded(name="a", job="exit $CODE", metrics_dir="/var/lib/node")["jobs"]
    launch(host, job, env={"CODE": "0"})
    success = sample(host, "last_success_timestamp_seconds")
    host.run("rm /var/lib/node/*")
    launch(host, job, env={"CODE": "3"})
    assert sample(host, "last_success_timestamp_seconds") == pytest.approx(success, abs=0.01)


def test_a_job_that_was_always_disabled_sets_off_no_alert(host, modules):
    options = {"name": "a", "job": "true", "metrics_dir": "/var/lib/node"}
    modules.cron_guarded(**options, disabled=True)
    assert series(host) == {} and not modules.cron_guarded(**options, disabled=True)["changed"]
    modules.cron_guarded(**options)
    assert sample(host, "last_success_timestamp_seconds") == 0


def test_verification_warns_of_a_metrics_file_that_is_missing_or_empty(host, modules):
    modules.cron_guarded(name="a", job="true", metrics_dir="/var/lib/node")
    assert modules.problems() == []
    for loss in ("truncate -s 0", "rm"):
        host.run(f"{loss} /var/lib/node/*")
        [problem] = modules.problems()
        assert problem["kind"] == "no_metrics" and "no alert can fire" in problem["message"]
        assert modules.cron_guarded(name="a", job="true", metrics_dir="/var/lib/node")["changed"]
        assert modules.problems() == []
