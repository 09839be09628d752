"""The cases at which docs/guarantees.md says that a promise ends, and what speaks up then."""

import signal
import time

import pytest

from chaos.clocks import FakedClock
from lab.waiting import wait_for
from support.modules import HOLD, Modules, command_of, crontab, guard_and_watchdog, hold, launch, set_crontab
from support.times import epoch

pytestmark = pytest.mark.hosts
SPRING = epoch("2026-03-29T01:00:00Z")  # When Berlin's clocks change.
AUTUMN = epoch("2026-10-25T01:00:00Z")


def wait_for_launches_to_end(host):
    """A guard has its job's arguments only until it has started up."""
    command = "pgrep -f -- '-nam[e]=' || pgrep -r R,S,D -x solo"
    wait_for(lambda: host.run(command, check=False).returncode, "the launches to end")


@pytest.mark.parametrize(
    ("change", "host_zone", "job_zone", "schedule", "expected"),
    [
        (SPRING, "UTC", "Europe/Berlin", "1 2 * * *", {"solo": 0, "fleet": 0, "zoned": 1, "late": 1}),
        (AUTUMN, "UTC", "Europe/Berlin", "1,59 2 * * *", {"solo": 2, "fleet": 1, "zoned": 1, "late": 1}),
        (AUTUMN, "Europe/Berlin", "UTC", "1 1 * * *", {"solo": 0, "fleet": 0, "zoned": 1, "late": 1}),
    ],
    ids=["skipped", "repeated", "in the hour that the host repeats"],
)
def test_under_cron_tz_only_a_job_with_timezone_or_catch_up_runs_once_when_clocks_change(
    lab, store, change, host_zone, job_zone, schedule, expected
):
    host = lab.add_host("web1", timezone=host_zone, system="cronie")
    modules = Modules(host)
    modules.cronlock_config(settings={"host": "store", "max_skew": 0}, auth="hunter2")
    set_crontab(host, f"CRON_TZ={job_zone}\n* * * * * date +\\%s >/shared/now\n")
    kinds = {"solo": {}, "fleet": {"guard": "cronlock"}, "zoned": {"timezone": job_zone}, "late": {"catch_up": "10m"}}
    jobs = [{"name": name, "job": f"echo >>/shared/{name}", **options} for name, options in kinds.items()]
    modules.cron_guarded(jobs=jobs, schedule=schedule)
    host.run("cronlock true")  # Waits until Redis is past its start.
    host.start_cron(speed=15, start_at=change - 110)
    wait_for(lambda: int(host.read("/shared/now") or 0) >= change + 120, "the job's minute to pass", timeout=90)
    host.stop_cron()
    wait_for_launches_to_end(host)
    assert {name: len(host.read(f"/shared/{name}")) for name in kinds} == expected


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        (("0:00", "1:00"), {"plain": 0, "late": 1}),
        # The time first came an hour ago, so a job with catch_up has no tick now.
        (("1:00", "0:00"), {"plain": 1, "late": 0}),
    ],
    ids=["skipped", "repeated"],
)
def test_busybox_drops_a_time_that_is_skipped_and_starts_one_that_is_repeated(host, modules, offsets, expected):
    """Its clock cannot be faked, so the host gets a zone whose clocks change within 85 s."""
    host.use_busybox_crontab()
    modules.cronlock_guards()
    change = time.gmtime((time.time() + 85) // 60 * 60)
    zone = f"Zone localtime {offsets[0]} - OLD {time.strftime('%Y %b %d %H:%Mu', change)}\n{offsets[1]} - NEW\n"
    host.run("rm /etc/localtime; zic -b fat -d /etc -", input=zone)
    kinds = {"plain": {}, "late": {"catch_up": "10m"}}
    jobs = [{"name": name, "job": f"echo >>/shared/{name}", **options} for name, options in kinds.items()]
    modules.cron_guarded(jobs=jobs, schedule=f"{change.tm_min} {change.tm_hour} * * *")
    set_crontab(host, crontab(host) + "* * * * * date +%Z >/shared/zone\n")  # Last, so that it is started last.
    host.start_cron(busybox=True)
    wait_for(lambda: host.read("/shared/zone") == "NEW\n", "the clocks to change", timeout=120)
    wait_for_launches_to_end(host)
    assert {name: len(host.read(f"/shared/{name}")) for name in kinds} == expected


def test_a_run_from_before_its_line_was_guarded_is_not_seen(host, modules):
    set_crontab(host, f"#Ansible: a\n@daily {HOLD}\n")
    unguarded = host.spawn(HOLD)
    first = wait_for(lambda: host.read("/shared/pid").strip(), "the unguarded run to start")
    [job] = modules.cron_guarded(name="a", job=HOLD)["jobs"]
    _, second = hold(host, job)
    assert second != first and unguarded.poll() is None


def test_a_running_job_that_is_removed_is_not_added_under_another_name(host, modules):
    [job] = modules.cron_guarded(name="old", job=HOLD)["jobs"]
    hold(host, job)
    modules.cron_guarded(name="old", state="absent")
    assert "command of the removed job 'old'" in modules.refusal("cron_guarded", name="new", job=HOLD)


def test_a_lease_passes_on_despite_a_process_that_its_user_may_not_signal(fleet_host, modules, store):
    fleet_host.write("/srv/hold", HOLD)
    command = "sudo setsid -f sh /srv/hold; sleep 60"
    [job] = modules.cron_guarded(name="a", user="alice", guard="cronlock", lease=4, job=command)["jobs"]
    _, pid = hold(fleet_host, job)
    store.block(fleet_host)
    lock_exists = ["redis-cli", "--no-auth-warning", "-a", "hunter2", "exists", f"cronlock.{job['key']}"]
    assert store.run(lock_exists).stdout == "1\n"
    wait_for(lambda: store.run(lock_exists).stdout == "0\n", "the lease to run out")
    assert fleet_host.path(f"/proc/{pid}").exists()


def test_a_leap_of_the_redis_clock_ends_the_lease_of_a_holder_that_is_cut_off(lab, host, modules):
    store = lab.add_host("store")
    clock = FakedClock(lab.shared, "redis")
    store.start_redis(env=clock.environment(also_preloaded="libc.so.6"))
    modules.cronlock_config(settings={"host": "store"})
    [job] = modules.cron_guarded(name="a", guard="cronlock", lease="10m", job=HOLD)["jobs"]
    process, _ = hold(host, job)
    store.block(host)
    seconds_left = ["redis-cli", "ttl", f"cronlock.{job['key']}"]
    clock.step(300)
    assert 0 < int(store.run(seconds_left).stdout) <= 300
    clock.step(300)
    assert int(store.run(seconds_left).stdout) < 0 and process.poll() is None


def test_a_pipe_whose_first_command_fails_counts_as_a_success(host, modules):
    [job] = modules.cron_guarded(name="a", job="false | gzip >/shared/dump.gz")["jobs"]
    launch(host, job)
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "ok"


@pytest.mark.parametrize("watchdog_signal", [signal.SIGSTOP, signal.SIGKILL], ids=["frozen", "killed"])
def test_a_frozen_solo_guard_without_its_watchdog_is_stuck_until_it_is_stopped(host, modules, watchdog_signal):
    [job] = modules.cron_guarded(name="slow", job=HOLD)["jobs"]
    _, pid = hold(host, job)
    guard, watchdog = guard_and_watchdog(host, pid)
    host.run(f"kill -STOP {guard}; kill -{watchdog_signal:d} {watchdog}")
    host.write("/shared/finish", "")
    said = [launch(host, job).stderr for _ in range(6)]
    assert [bool(text) for text in said] == [False, False, False, False, True, False]
    assert f"is stuck: 5 runs in a row were skipped. It is held by pid {guard} " in said[4]
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "stuck"
    modules.cron_guarded_control(name="slow", action="stop")
    launch(host, job)
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "ok"


def test_solo_stays_locked_for_a_process_that_its_user_may_not_signal(host, modules):
    host.write("/srv/hold", HOLD)
    command = "trap '' TERM; sudo setsid -f sh /srv/hold; sleep 60"
    [job] = modules.cron_guarded(name="a", user="alice", timeout=2, job=command)["jobs"]
    process, pid = hold(host, job)
    wait_for(lambda: host.run("pgrep -f '^/bin/sh -c trap'", check=False).returncode, "the KILL after the timeout")
    launch(host, job)
    assert host.path(f"/proc/{pid}").exists()
    assert [run["outcome"] for run in modules.cron_guarded_info()["jobs"][0]["history"]] == ["skipped"]
    host.write("/shared/finish", "")
    assert process.wait(30) == 142


def test_skips_that_cannot_be_counted_are_reported_once_the_holder_is_an_hour_old(host, modules):
    host.run("mkdir /var/lib/cronlock; mount -t tmpfs -o mode=755 none /var/lib/cronlock")
    [job] = modules.cron_guarded(name="slow", job=HOLD)["jobs"]
    host.run("mount -o remount,ro /var/lib/cronlock")
    hold(host, job)
    uptime = float(host.read("/proc/uptime").split()[0])
    host.write("/srv/uptime", "")
    host.run("mount --bind /srv/uptime /proc/uptime")

    def said_after(seconds):
        host.run(f"echo {uptime + seconds} 0 >/srv/uptime")
        return launch(host, job).stderr

    assert said_after(3500) == ""
    assert all("looks stuck, and its skips cannot be counted" in said_after(age) for age in (3601, 3661))


def test_a_plain_solo_job_runs_at_every_launch_and_its_guard_prints_nothing_of_a_failure(host, modules):
    [job] = modules.cron_guarded(name="a", schedule="0 3 * * *", job="echo >>/shared/ran; exit 3")["jobs"]
    done = host.run(f"({command_of(job)}); {command_of(job)}", check=False)
    assert (done.returncode, done.stdout, done.stderr, host.read("/shared/ran")) == (3, "", "", "\n\n")
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "failing"


def test_a_line_that_is_deleted_by_hand_leaves_only_its_metrics(host, modules):
    modules.cron_guarded(name="a", job="true", metrics_dir="/var/lib/node")
    set_crontab(host, "")
    assert modules.cron_guarded_info()["jobs"] == [] and modules.problems() == []
    assert 'cronlock_success_due_timestamp_seconds{name="a"' in host.run("cat /var/lib/node/*.prom").stdout


def test_an_edit_that_comes_while_a_task_writes_is_kept_and_the_task_is_undone(host, modules):
    edit = "@daily root theirs\n"
    edit_meanwhile = f"case $* in *-l*|*-V*) ;; *alice*) printf '{edit}' >/etc/cron.d/app;; esac"
    host.write("/usr/local/bin/crontab", f'#!/bin/sh\n{edit_meanwhile}\nexec /usr/bin/crontab "$@"\n', 0o755)
    jobs = [{"name": "a", "user": "alice"}, {"name": "b", "user": "root", "cron_file": "app"}]
    assert "/etc/cron.d/app was edited while this task ran" in modules.refusal("cron_guarded", jobs=jobs, job="true")
    assert (crontab(host, "alice"), host.read("/etc/cron.d/app")) == ("", edit)
