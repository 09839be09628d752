"""The module on a real host."""

import json
import subprocess

import pytest

from support.modules import (
    HOLD,
    MODULE_ENV,
    Modules,
    crontab,
    hold,
    launch,
    module_command,
    module_input,
    set_crontab,
    snapshot,
)

pytestmark = pytest.mark.hosts
BACKUP = {"name": "backup", "job": "echo dumped", "minute": "*/5"}


def test_check_mode_predicts_and_then_a_second_run_changes_nothing(host, modules, dry):
    before = snapshot(host)
    predicted = dry.cron_guarded(**BACKUP)
    assert predicted["changed"] and snapshot(host) == before
    done = modules.cron_guarded(**BACKUP)
    assert (done["changed"], done["jobs"], done["diff"]) == (True, predicted["jobs"], predicted["diff"])
    [job] = done["jobs"]
    assert crontab(host) == done["diff"][0]["after"] == f"#Ansible: backup\n{job['entry']}\n"
    assert job | {"port": 0, "entry": ""} == {
        "name": "backup",
        "user": "root",
        "guard": "solo",
        "port": 0,
        "schedule": "*/5 * * * *",
        "file": "/var/spool/cron/crontabs/root",
        "line": 2,
        "entry": "",
    }
    assert launch(host, job).stdout == "dumped\n"
    assert not modules.cron_guarded(**BACKUP)["changed"] and not dry.cron_guarded(**BACKUP)["changed"]


def test_a_user_needs_no_root_for_their_own_crontab(host):
    alice = Modules(host, "alice")
    [job] = alice.cron_guarded(**BACKUP)["jobs"]
    assert "/home/alice/.local/bin/solo" in crontab(host, "alice") and launch(host, job).stdout == "dumped\n"
    assert alice.cron_guarded_info()["jobs"][0]["last_run"]["outcome"] == "ran"
    assert [problem["kind"] for problem in alice.problems()] == ["unreadable"]
    assert "become: true" in alice.refusal("cron_guarded", **BACKUP, user="bob")
    assert "become: true" in alice.refusal("cron_guarded", **BACKUP, user="alice", cron_file="app")


def test_every_user_can_run_the_guard_whatever_roots_umask(host):
    options = module_input({**BACKUP, "user": "alice", "cron_file": "app"})
    done = host.run(
        ["sh", "-c", 'umask 077; exec "$@"', "-", *module_command("cron_guarded")], input=options, env=MODULE_ENV
    )
    assert launch(host, json.loads(done.stdout)["jobs"][0]).stdout == "dumped\n"
    assert host.run("stat -c %a /etc/cron.d/app; find /usr/local/lib/cronlock ! -perm -o=r").stdout == "644\n"


def test_a_guard_that_its_user_cannot_reach_is_refused(host, modules):
    host.run("mkdir -m 700 /srv/private")
    message = modules.refusal("cron_guarded", **BACKUP, user="alice", bin_dir="/srv/private/bin")
    assert "job 'backup': alice cannot run the guard" in message and crontab(host, "alice") == ""


def test_odd_lines_keep_their_bytes_and_no_password_shows(host, modules):
    odd = "CRONLOCK_AUTH=hunter2\n#Ansible: gone\n#Ansible: noted\n# caf\udce9 \x0c\n@daily echo \udcff\n\n\n"
    set_crontab(host, odd)
    done = modules.cron_guarded(**BACKUP, backup=True)
    assert crontab(host).startswith(odd) and "hunter2" not in json.dumps(done)
    assert host.read(done["backup_file"]) == odd
    modules.cron_guarded(name="backup", state="absent")
    assert crontab(host) == odd


def test_one_bad_job_leaves_the_host_untouched(host, modules):
    before = snapshot(host)
    assert "job 'late'" in modules.refusal("cron_guarded", jobs=[BACKUP, {"name": "late", "job": "x", "hour": 25}])
    assert snapshot(host) == before


def test_a_table_that_crontab_refuses_undoes_the_others(host, modules):
    host.write("/var/spool/cron/crontabs/bob", "61 * * * * broken\n", 0o600, "bob")
    jobs = [
        {"name": "a", "user": "alice"},
        {"name": "f", "user": "root", "cron_file": "f"},
        {"name": "b", "user": "bob"},
    ]
    message = modules.refusal("cron_guarded", jobs=jobs, job="true")
    assert "table of bob" in message and "bad minute" in message and "No crontab was changed" in message
    assert (crontab(host, "alice"), host.path("/etc/cron.d/f").exists()) == ("", False)


def test_a_file_that_cron_would_drop_is_warned_of(host, modules):
    host.write("/etc/cron.d/app", "MAILTO=\n")
    [warning] = modules.cron_guarded(**BACKUP, user="root", cron_file="app")["warnings"]
    assert "no job in /etc/cron.d/app will run" in warning and 'MAILTO=""' in warning


def test_each_write_has_an_mtime_that_cron_has_not_seen(host, modules):
    seen = []
    for minute in range(4):
        modules.cron_guarded(name="a", job="x", minute=minute, user="root", cron_file="app")
        seen.append(int(host.path("/etc/cron.d/app").stat().st_mtime))
    assert len(set(seen)) == 4


def test_thirty_parallel_writers_give_thirty_entries_on_thirty_ports(host, modules):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    writers = [host.spawn(module_command("cron_guarded"), env=MODULE_ENV, **streams) for _ in range(30)]
    for number, writer in enumerate(writers):
        writer.stdin.write(module_input({"name": f"job{number}", "job": "true", "port_range": "62000-62029"}).encode())
        writer.stdin.close()
    assert [writer.wait(300) for writer in writers] == [0] * 30
    assert sorted(job["port"] for job in modules.cron_guarded_info()["jobs"]) == list(range(62000, 62030))


def test_a_running_job_keeps_its_lock_from_changes_and_from_newcomers(host, modules):
    slow = {"name": "slow", "job": HOLD}
    [job] = modules.cron_guarded(jobs=[slow])["jobs"]
    process, _ = hold(host, job)
    for change in ({"user": "alice"}, {"port": 63999}, {"guard": "cronlock"}):
        assert "job 'slow' is running (pid " in modules.refusal("cron_guarded", jobs=[slow | change])
    assert modules.cron_guarded(jobs=[slow | {"minute": 5}])["changed"]
    modules.cron_guarded(jobs=[], exclusive=True)
    assert "is full" in modules.refusal("cron_guarded", **BACKUP, port_range=f"{job['port']}-{job['port']}")
    assert modules.cron_guarded(jobs=[slow])["jobs"][0]["port"] == job["port"]
    host.write("/shared/finish", "")
    process.wait(30)
    assert modules.cron_guarded(jobs=[slow | {"user": "alice"}])["jobs"][0]["port"] == job["port"]
    assert crontab(host) == ""


def test_an_upgrade_leaves_a_running_job_and_its_code_alone(host, modules):
    [job] = modules.cron_guarded(name="slow", job=HOLD)["jobs"]
    [current] = host.run("ls /usr/local/lib/cronlock").stdout.split()
    host.run(f"mv {current} {'0' * 16}; sed -i s/{current}/{'0' * 16}/ ../../bin/solo", cwd="/usr/local/lib/cronlock")
    process, _ = hold(host, job)
    assert modules.cron_guarded(name="slow", job=HOLD)["changed"]
    assert host.run("ls /usr/local/lib/cronlock").stdout.split() == ["0" * 16, current]
    assert launch(host, job, timeout=20).returncode == 0
    host.write("/shared/finish", "")
    assert process.wait(30) == 0
    host.run(f"rm /usr/local/lib/cronlock/{current}/*/_guard/main.py")
    assert modules.cron_guarded(name="slow", job=HOLD)["changed"]
    assert host.run("ls /usr/local/lib/cronlock").stdout.split() == [current]


def test_an_original_script_is_set_aside_and_a_stranger_is_not_overwritten(host, modules):
    host.write("/usr/local/bin/solo", "#!/bin/sh\necho a tool for security keys\n", 0o755)
    assert "some other program" in modules.refusal("cron_guarded", **BACKUP)
    stand_in = "#!/usr/bin/perl -s\nprint $port;\n"
    host.write("/usr/local/bin/solo", stand_in, 0o755)
    modules.cron_guarded(**BACKUP)
    assert modules.cronlock_guards(state="absent")["kept"] == ["solo"]
    modules.cron_guarded(name="backup", state="absent")
    modules.cronlock_guards(state="absent")
    assert host.read("/usr/local/bin/solo") == stand_in and not host.path("/usr/local/lib/cronlock").exists()


def test_a_fleet_job_needs_a_named_redis_and_a_readable_config(host, modules, store):
    mailer = {"name": "mailer", "job": "echo mailed", "guard": "cronlock", "user": "alice"}
    assert "no Redis is named" in modules.refusal("cron_guarded", **mailer)
    modules.cronlock_config(settings={"host": "store"}, auth="wrong")
    assert "cronlock_config_readers" in modules.refusal("cron_guarded", **mailer)
    modules.cronlock_config(settings={"host": "store"}, auth="wrong", readers=["alice"])
    assert "as alice: cronlock: Redis at store:6379 refused the password" in modules.refusal(
        "cron_guarded", **mailer, check_lock=True
    )
    assert crontab(host, "alice") == ""
    modules.cronlock_config(settings={"host": "store"}, auth="hunter2", readers=["alice"])
    [job] = modules.cron_guarded(**mailer, check_lock=True)["jobs"]
    assert (job["key"], launch(host, job).stdout) == ("mailer", "mailed\n")


def test_a_new_key_is_refused_while_another_host_runs_the_job(lab, fleet_host, modules):
    other = lab.add_host("web2")
    Modules(other).cronlock_config(settings={"host": "store"}, auth="hunter2")
    slow = {"name": "slow", "job": HOLD, "guard": "cronlock"}
    modules.cron_guarded(**slow)
    hold(other, Modules(other).cron_guarded(**slow)["jobs"][0])
    assert " on web2, running for " in modules.refusal("cron_guarded", **slow, key="new")


@pytest.mark.parametrize("change", [{"key": "new"}, {"guard": "solo"}])
def test_a_new_lock_is_refused_while_redis_cannot_say_who_holds_the_old(fleet_host, modules, store, change):
    mailer = {"name": "mailer", "job": "true", "guard": "cronlock"}
    modules.cron_guarded(**mailer)
    store.redis.kill()
    assert "Redis could not tell" in modules.refusal("cron_guarded", **mailer | change)
    modules.cron_guarded(name="mailer", state="absent")
    assert modules.cron_guarded(**mailer | change)["changed"]


@pytest.mark.parametrize("place", [{}, {"cron_file": "app"}])
def test_check_mode_goes_on_for_a_user_that_an_earlier_task_would_create(modules, dry, place):
    predicted = dry.cron_guarded(**BACKUP, user="carol", **place)
    assert predicted["changed"] and "user 'carol' does not exist" in predicted["warnings"][0]
    assert "user 'carol' does not exist" in modules.refusal("cron_guarded", **BACKUP, user="carol", **place)


@pytest.mark.parametrize("removal", [{"jobs": [], "exclusive": True}, BACKUP | {"user": "alice", "state": "absent"}])
def test_a_deleted_users_entry_can_be_removed(host, modules, removal):
    set_crontab(host, "@daily hers\n", "alice")
    before = host.read("/var/spool/cron/crontabs/alice").splitlines()[2:]
    modules.cron_guarded(**BACKUP, user="alice")
    host.run("userdel alice")
    assert modules.cron_guarded(**removal)["changed"]
    assert host.read("/var/spool/cron/crontabs/alice").splitlines()[2:] == before


def test_a_job_can_be_removed_from_a_file_that_cron_ignores(host, modules):
    host.write("/etc/cron.d/my.jobs", "#Ansible: backup\n5 * * * * root dump\n@daily root other\n")
    modules.cron_guarded(name="backup", state="absent", cron_file="my.jobs")
    assert host.read("/etc/cron.d/my.jobs") == "@daily root other\n"


def test_a_path_means_the_same_inside_jobs(modules):
    job = BACKUP | {"user": "root", "cron_file": "~/table"}
    assert modules.cron_guarded(jobs=[job])["jobs"][0]["file"] == "/root/table"
    assert not modules.cron_guarded(**job)["changed"]
