"""What info, the audit, stop and run_now make of ticks that were missed and runs that were lost."""

import json
import time

import pytest

from lab.waiting import wait_for
from support.modules import (
    HOLD,
    MODULE_ENV,
    Modules,
    backdate,
    backdate_redis,
    command_of,
    guard_and_watchdog,
    hold,
    launch,
    module_command,
    module_input,
    set_crontab,
)

pytestmark = pytest.mark.hosts
BILL = "echo $CRONLOCK_TICK >>/shared/billed"


def job_named(modules, name, **options):
    [job] = modules.cron_guarded_info(name=name, **options)["jobs"]
    return job


def state_of(modules, name):
    return job_named(modules, name)["state"]


def daily(minutes_ago):
    """The latest tick of a daily job, and its schedule in UTC."""
    tick = int(time.time() // 60 - minutes_ago) * 60
    return tick, "{0.tm_min} {0.tm_hour} * * *".format(time.gmtime(tick))


def test_a_tick_that_cron_slept_through_is_missed_until_it_is_run_once(host, modules):
    modules.cron_guarded(name="billing", job="echo >>/shared/billed", schedule=daily(10)[1])
    assert state_of(modules, "billing") == "never_run"
    assert "has no missed tick" in modules.refusal("cron_guarded_control", name="billing", action="run", missed=True)
    backdate(host)
    assert state_of(modules, "billing") == "missed"
    [warning] = Modules(host, check_mode=True).cron_guarded_control(name="billing", action="run")["warnings"]
    assert "missed its tick" in warning
    modules.cron_guarded_control(name="billing", action="run", missed=True)
    assert state_of(modules, "billing") == "ok"
    assert "has no missed tick" in modules.refusal("cron_guarded_control", name="billing", action="run", missed=True)
    assert host.read("/shared/billed").count("\n") == 1


def test_cron_stopped_across_a_tick_shows_in_the_audit_and_run_now_makes_up_for_it(lab, store, playbooks):
    hosts = [lab.add_host(name, sshd=True) for name in ("web1", "web2")]
    tick, schedule = daily(10)
    for host in hosts:
        Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2")
        [job] = Modules(host).cron_guarded(name="billing", job=BILL, schedule=schedule, guard="cronlock")["jobs"]
        backdate(host)
    backdate_redis(store)
    playbooks.run("audit", check=False)
    report = json.loads((playbooks.folder / "cronlock-audit.json").read_text())
    assert [found["hosts"] for found in report["problems"] if found["kind"] == "missed"] == [["web1", "web2"]]
    playbooks.run("run_now", cronlock_job="billing", cronlock_missed="true")
    launch(hosts[1], job)
    assert (
        "has no missed tick"
        in playbooks.run("run_now", cronlock_job="billing", cronlock_missed=True, check=False).words
    )
    assert hosts[0].read("/shared/billed") == f"{tick}\n"
    assert state_of(Modules(hosts[1]), "billing") == "ok"


def test_real_cron_leaves_a_job_ok_until_it_is_stopped(host, modules):
    modules.cron_guarded(name="often", job="true", minute="*")
    host.start_cron(speed=60)
    env = host.clock_env

    def state():
        done = host.run(module_command("cron_guarded_info"), input=module_input({}), env=MODULE_ENV | env)
        return json.loads(done.stdout)["jobs"][0]["state"]

    wait_for(lambda: state() == "ok", "a run")
    host.stop_cron()
    wait_for(lambda: state() == "missed", "a missed tick")


def test_a_tick_that_waits_refuses_a_plain_run_and_is_then_not_caught_up_again(host, modules):
    tick = daily(10)[0]
    in_tokyo = "{0.tm_min} {0.tm_hour} * * *".format(time.gmtime(tick + 9 * 3600))
    [entry] = modules.cron_guarded(name="a", job=BILL, schedule=in_tokyo, timezone="Asia/Tokyo", catch_up="1h")["jobs"]
    backdate(host)
    job = job_named(modules, "a")
    assert (job["state"], job["schedule"], job["catch_up"]) == ("waiting", in_tokyo, 3600)
    assert (job["timezone"], job["utc_offsets"]) == ("Asia/Tokyo", [9 * 3600] * 2)
    assert job["next_run"] == time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(tick + 86400))
    assert "waits to be caught up" in modules.refusal("cron_guarded_control", name="a", action="run")
    modules.cron_guarded_control(name="a", action="run", missed=True)
    launch(host, entry)
    assert (host.read("/shared/billed"), state_of(modules, "a")) == (f"{tick}\n", "ok")


def test_a_hand_written_line_is_judged_from_its_tables_last_edit(host, modules):
    set_crontab(host, f"{daily(10)[1]} solo -port=3000 true\n")
    assert state_of(modules, "") == "unknown"
    modules.cronlock_guards()
    host.run(["faketime", "-f", "-1d", "solo", "-port=3000", "true"])
    assert state_of(modules, "") == "ok"
    host.run("touch -d '1 hour ago' /var/spool/cron/crontabs/root")
    assert state_of(modules, "") == "missed"


def test_a_solo_run_that_is_killed_whole_is_lost_until_the_next(host, modules):
    [job] = modules.cron_guarded(name="a", job=HOLD)["jobs"]
    _, pid = hold(host, job)
    assert state_of(modules, "a") == "running"
    guard, watchdog = guard_and_watchdog(host, pid)
    host.run(f"kill -STOP {guard}; kill -KILL {watchdog} {guard}")  # The guard's death would wake a frozen watchdog.
    wait_for(lambda: state_of(modules, "a") == "lost", "the loss")
    host.write("/shared/finish", "")
    launch(host, job)
    assert state_of(modules, "a") == "ok"


def test_a_destroyed_host_leaves_a_lost_job_that_stop_cannot_stop(lab, store, playbooks):
    hosts = [lab.add_host(name, sshd=True) for name in ("web1", "web2")]
    for host in hosts:
        Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2")
        [job] = Modules(host).cron_guarded(name="a", job=HOLD, schedule="@daily", guard="cronlock", lease="1h")["jobs"]
    survivor = Modules(hosts[0])
    hold(hosts[1], job)
    assert survivor.cron_guarded_control(name="a", action="stop")["warnings"] == []
    hosts[1].destroy()
    done = playbooks.run("stop", cronlock_job="a", check=False)
    assert done.returncode and "keeps the lock until" in done.words and "cronlock_force=true" in done.words
    assert state_of(survivor, "a") == "lost"


def test_what_cannot_be_read_is_unknown(fleet_host, modules, store):
    jobs = [{"name": "local", "user": "bob"}, {"name": "fleet", "guard": "cronlock", "user": "root"}]
    modules.cron_guarded(jobs=jobs, job="true", cron_file="app")
    as_alice = job_named(Modules(fleet_host, "alice"), "local")
    assert as_alice["state"] == "unknown" and "only root" in as_alice["state_reason"]
    unasked = job_named(modules, "fleet", ask_redis=False)
    assert unasked["state"] == "unknown" and "not asked" in unasked["state_reason"]


def test_jobs_that_pin_one_key_do_not_show_or_stop_each_others_run(fleet_host, modules):
    jobs = [{"name": "dump", "job": HOLD}, {"name": "vacuum", "job": "true"}]
    dump, _ = modules.cron_guarded(jobs=jobs, guard="cronlock", key="db", schedule="@daily")["jobs"]
    process, _ = hold(fleet_host, dump)
    vacuum = job_named(modules, "vacuum")
    assert (state_of(modules, "dump"), vacuum["running"], vacuum["holder"]) == ("running", False, None)
    assert not modules.cron_guarded_control(name="vacuum", action="stop")["changed"]
    fleet_host.write("/shared/finish", "")
    assert process.wait() == 0
    vacuum = job_named(modules, "vacuum")
    assert (state_of(modules, "dump"), vacuum["state"], vacuum["last_success"]) == ("ok", "never_run", None)


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_stop_ends_a_job_that_waits_for_its_group_or_its_next_attempt(fleet_host, modules, guard):
    jobs = [
        {"name": "first", "job": "echo >>/shared/first; false", "retries": 3, "retry_delay": "10m"},
        {"name": "second", "job": "echo >>/shared/second"},
    ]
    entries = modules.cron_guarded(jobs=jobs, guard=guard, lock_group="db", schedule="@yearly")["jobs"]
    processes = []
    for entry, reason in zip(entries, ("attempt 2", "group 'db'"), strict=True):
        processes.append(fleet_host.spawn(command_of(entry)))
        wait_for(lambda: reason in job_named(modules, entry["name"])["state_reason"], reason)  # noqa: B023
        assert state_of(modules, entry["name"]) == "waiting"
    for name, outcome in (("second", "missed"), ("first", "stopped")):
        assert modules.cron_guarded_control(name=name, action="stop")["changed"]
        assert job_named(modules, name)["history"][0]["outcome"] == outcome
    assert (fleet_host.read("/shared/first"), fleet_host.read("/shared/second")) == ("\n", "")


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_stop_catches_a_job_whose_attempts_come_and_go_in_an_instant(fleet_host, modules, guard):
    options = {"job": "echo >>/shared/tries; sleep 0.05; false", "retries": 100, "retry_delay": 0}
    [entry] = modules.cron_guarded(name="a", guard=guard, schedule="@yearly", **options)["jobs"]
    fleet_host.spawn(command_of(entry))
    wait_for(lambda: fleet_host.read("/shared/tries"), "an attempt")
    assert modules.cron_guarded_control(name="a", action="stop")["changed"]
    last_run = job_named(modules, "a")["last_run"]
    assert last_run["outcome"] == "stopped" and last_run["attempts"] < 100


def test_a_job_is_not_running_because_another_has_its_port(host, modules):
    set_crontab(host, f"#Ansible: a\n@daily solo -port=3000 '{HOLD}'\n#Ansible: b\n@daily solo -port=3002 true\n")
    adopted = modules.cron_guarded_adopt()
    assert adopted["skipped_lines"] == []
    modules.cron_guarded(name="c", job="true", port=3001, schedule="@daily")
    host.run("crontab -l | sed s/port=300./port=3000/g | crontab -")
    hold(host, adopted["jobs"][0])
    found = modules.cron_guarded_info()["jobs"]
    assert [(job["state"], job["running"]) for job in found] == [("running", True)] + [("never_run", False)] * 2
    assert not modules.cron_guarded_control(name="b", action="stop")["changed"]


def test_a_run_whose_lease_has_run_out_stays_lost(lab, fleet_host, modules):
    doomed = lab.add_host("web2")
    Modules(doomed).cronlock_config(settings={"host": "store"}, auth="hunter2")
    for each in (modules, Modules(doomed)):
        [job] = each.cron_guarded(name="a", job=HOLD, schedule="@daily", guard="cronlock", lease=4)["jobs"]
    hold(doomed, job)
    doomed.destroy()
    wait_for(lambda: not job_named(modules, "a")["running"], "the lease to end")
    found = job_named(modules, "a")
    assert found["state"] == "lost" and "on web2 vanished" in found["state_reason"]


def test_run_now_is_refused_on_every_host_while_one_waits_to_catch_up(lab, store, playbooks):
    newcomer, veteran = [lab.add_host(name, sshd=True) for name in ("web1", "web2")]
    for host in (newcomer, veteran):
        Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2")
    options = {"name": "a", "job": BILL, "schedule": daily(10)[1], "guard": "cronlock", "catch_up": "1h"}
    for host in (newcomer, veteran):
        Modules(host).cron_guarded(**options)
    backdate(veteran)
    assert state_of(Modules(veteran), "a") == "unknown"  # Redis has no proof from before the job was applied.
    backdate_redis(store)
    done = playbooks.run("run_now", cronlock_job="a", check=False)
    assert done.returncode and "waits to be caught up" in done.words and veteran.read("/shared/billed") == ""
