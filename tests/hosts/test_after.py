"""A job that follows another, and month ends, under real cron."""

import json
import re
import time
from datetime import UTC, datetime

import pytest

from lab.waiting import wait_for
from support.modules import MODULE_ENV, Modules, crontab, launch, module_command, module_input, set_crontab, snapshot
from support.release import clock_at

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
DAY = 86400
TWO = (int(time.time()) // DAY + 2) * DAY + 7200
DUMP = {"name": "dump", "job": "test ! -e /shared/broken", "schedule": "0 2 * * *"}
UPLOAD = {"name": "upload", "job": "echo $CRONLOCK_TICK >>/shared/uploaded", "schedule": "0 2 * * *", "after": "dump"}


def ticks_of(host, name, env):
    return json.loads(host.run(["cronctl", "ticks", name, "--json"], env=env).stdout)["ticks"]


def test_an_upload_follows_a_dump_that_succeeds_or_is_rerun_and_not_one_that_never_ends(host, modules):
    dumps = {"good": "sleep 90", "failing": "test -e /shared/mended", "endless": "sleep infinity"}
    jobs = [{"name": name, "job": job, "user": "alice"} for name, job in dumps.items()]
    jobs += [
        {"name": f"after-{name}", "job": f"date +%s >>/shared/{name}", "user": "bob", "after": name, "catch_up": "9m"}
        for name in dumps
    ]
    entries = modules.cron_guarded(jobs=jobs, schedule="0 2 * * *")["jobs"]
    assert not modules.cron_guarded(jobs=jobs, schedule="0 2 * * *")["changed"]
    host.start_cron(speed=15, start_at=TWO - 30)
    uploaded = int(wait_for(lambda: host.read("/shared/good"), "the first upload", timeout=90))
    assert uploaded >= TWO + 90 and not host.read("/shared/failing")
    shown = host.run("cronctl show after-failing", env=host.clock_env).stdout
    assert "waiting" in shown and "job 'failing' has not succeeded" in shown

    host.write("/shared/mended", "")
    launch(host, entries[1], env={"CRONLOCK_MISSED": f"{TWO},again", **host.clock_env}, check=True)
    wait_for(lambda: host.read("/shared/failing"), "the upload after the rerun", timeout=90)
    wait_for(lambda: "job 'endless' has not succeeded" in host.mail(), "the alarm", timeout=120)
    host.stop_cron()
    assert [ticks_of(host, f"after-{name}", host.clock_env)[-1]["outcome"] for name in dumps] == [
        "ran",
        "ran",
        "blocked",
    ]
    assert [host.read(f"/shared/{name}").count("\n") for name in dumps] == [1, 1, 0]
    assert host.run("cat /var/lib/cronlock/$(id -u alice)/*.journal", "bob", check=False).returncode


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_an_upload_never_sends_yesterdays_dump(lab, host, store, guard):
    """On a fleet, the two run on different hosts."""
    uploader = lab.add_host("uploader") if guard == "cronlock" else host
    for each in {host, uploader}:
        Modules(each).cronlock_config(settings={"host": "store", "max_skew": 0}, auth="hunter2")
        dump, upload = Modules(each).cron_guarded(jobs=[DUMP, UPLOAD], guard=guard)["jobs"]

    def upload_at(moment, **env):
        return launch(uploader, upload, env={**clock_at(moment + 2), **env})

    launch(host, dump, env=clock_at(TWO + 2), check=True)
    upload_at(TWO + 60)
    host.write("/shared/broken", "")
    upload_at(TWO + DAY)
    launch(host, dump, env=clock_at(TWO + DAY + 2))
    assert upload_at(TWO + DAY + 60).stderr == ""
    assert "job 'dump' has not succeeded" in upload_at(TWO + 2 * DAY).stderr
    later = clock_at(TWO + 2 * DAY + 600) | {"FAKETIME_DONT_FAKE_MONOTONIC": "0"}  # Else Python cannot sleep.
    set_crontab(host, "".join(f"{name}={value}\n" for name, value in later.items()) + crontab(host))
    assert [tick["outcome"] for tick in ticks_of(host, "upload", later)][-3:] == ["ran", "blocked", "waiting"]
    info = host.run(module_command("cron_guarded_info"), input=module_input({"name": "upload"}), env=MODULE_ENV | later)
    assert json.loads(info.stdout)["jobs"][0]["state"] == "missed"
    assert "has not succeeded" in upload_at(TWO + 2 * DAY + 60, CRONLOCK_MISSED=TWO + DAY).stderr
    assert host.read("/shared/uploaded") == f"{TWO}\n"
    upload_at(TWO + 2 * DAY + 60, CRONLOCK_MISSED=f"{TWO + DAY},again")
    assert host.read("/shared/uploaded") == f"{TWO}\n{TWO + DAY}\n"


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_a_wait_that_ends_in_a_run_takes_no_room_in_the_ledger(host, store, modules, guard):
    modules.cronlock_config(settings={"host": "store", "max_skew": 0}, auth="hunter2")
    dump, upload = modules.cron_guarded(jobs=[DUMP, UPLOAD], guard=guard)["jobs"]
    for job, moment in [(upload, TWO), (upload, TWO + DAY), (dump, TWO + DAY), (upload, TWO + DAY + 60)]:
        launch(host, job, env=clock_at(moment + 2))
    for job, moment in [(upload, 0), (dump, 0), (upload, 60)]:
        launch(host, job, env=clock_at(TWO + 2 * DAY + moment + 2))
    if guard == "solo":
        stored = host.run("cat /var/lib/cronlock/0/*upload*.history").stdout
    else:
        status = host.run("cronlock --status --json upload", env={"CRONLOCK_LEDGER_DEPTH": "9"}).stdout
        stored = json.loads(status)["locks"][0]["ledgers"][0]["runs"]
    assert re.findall(r"^outcome=(\w+)", stored, re.M) == ["waited", "ran", "ran"]


def test_a_follower_finds_its_leader_after_a_change_of_port_and_user(host, modules):
    modules.cron_guarded(**DUMP)
    [upload] = modules.cron_guarded(**UPLOAD, user="bob")["jobs"]
    [dump] = modules.cron_guarded(jobs=[DUMP | {"port": 61000, "user": "alice"}])["jobs"]
    launch(host, dump, env=clock_at(TWO + 2), check=True)
    launch(host, upload, env=clock_at(TWO + 62), check=True)
    assert host.read("/shared/uploaded") == f"{TWO}\n"


def test_what_could_never_be_followed_is_refused_before_anything_is_written(fleet_host, modules, dry):
    assert "names no job" in dry.cron_guarded(**UPLOAD)["warnings"][0]
    modules.cron_guarded(jobs=[DUMP, UPLOAD])
    before = snapshot(fleet_host)
    for jobs, complaint in [
        ([UPLOAD | {"after": ["dump", "dupm"]}], "job 'upload': after 'dupm' names no job"),
        ([DUMP | {"after": "upload"}], "circle, 'dump' after 'upload' after 'dump'"),
        ([UPLOAD | {"after": "upload"}], "circle"),
        ([UPLOAD | {"guard": "cronlock"}], "after 'dump' has guard: solo"),
        ([UPLOAD | {"schedule": "@reboot"}], "after 'dump' needs a time of day"),
        ([DUMP | {"schedule": "@reboot"}], "and so no ticks"),
        ([DUMP | {"state": "absent"}], "job 'upload': after 'dump' names no job"),
        ([DUMP | {"schedule": "0 3 * * *"}], "would follow the run of the day before"),
        ([UPLOAD | {"schedule": "0 1 L * *"}], "would follow the run of the day before"),
    ]:
        assert complaint in modules.refusal("cron_guarded", jobs=jobs)
    assert snapshot(fleet_host) == before
    fleet_host.run("crontab -l | grep -v -e '-name=dump' -e ': dump' | crontab -")
    assert [problem["kind"] for problem in modules.problems()] == ["unknown_leader"]


MONTH_ENDS = {"last": "0 2 L * *", "weekday": "0 2 LW * *", "saturday": "0 2 * * 6L", "fifth": "0 2 * * sat#5"}


@pytest.mark.parametrize("system", [None, "cronie"])
def test_month_ends_run_under_real_cron(host, modules):
    jobs = [{"name": name, "job": f"echo {name} >>/shared/ran", "schedule": text} for name, text in MONTH_ENDS.items()]
    modules.cron_guarded(jobs=jobs)
    host.start_cron(speed=10, start_at=datetime(2037, 1, 31, 1, 59, 30, tzinfo=UTC))  # A Saturday.
    wait_for(lambda: host.syslog().count("-name=weekday") and host.read("/shared/ran").count("\n") >= 3, "the runs")
    wait_for(lambda: host.run("pgrep -x solo", check=False).returncode, "the launches to end")
    assert sorted(host.read("/shared/ran").split()) == ["fifth", "last", "saturday"]


def test_busybox_gets_no_hash_sign_and_starts_a_job_on_its_day(host, modules):
    host.use_busybox_crontab()
    today = datetime.now(UTC)
    later = datetime.fromtimestamp(time.time() + 600, UTC)
    weekdays = ",".join(f"{day:%w}#{(day.day + 6) // 7}" for day in (today, later))
    modules.cron_guarded(name="a", job="touch /shared/ran", minute="*", weekday=weekdays)
    assert "#" not in crontab(host).splitlines()[1]
    assert modules.cron_guarded_info()["jobs"][0]["schedule"] == f"* * * * {weekdays}"
    host.start_cron(busybox=True)
    wait_for(host.path("/shared/ran").exists, "the run", timeout=90)


def test_a_plain_line_with_a_hash_sign_keeps_the_meaning_that_debian_cron_gives_it(host, modules):
    set_crontab(host, "0 2 * * 1#2 true\n")
    modules.cron_guarded_adopt()
    assert (
        crontab(host).startswith("0 2 * * 1#2 ") and modules.cron_guarded_info()["jobs"][0]["schedule"] == "0 2 * * 1"
    )
