"""Time zones, groups and defaults, where they meet a real host."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from lab.waiting import wait_for
from support.modules import HOLD, Modules, crontab, snapshot

pytestmark = pytest.mark.hosts
HOST_ZONE = "America/New_York"
JOB_ZONE = "Asia/Kathmandu"
BILLING = {"name": "billing", "job": "bill", "schedule": "30 2 * * *"}


def daily_at(instant, zone):
    wall = datetime.fromtimestamp(instant, ZoneInfo(zone))
    return f"{wall.minute} {wall.hour} * * *"


def success_due(host):
    found = re.search(r"^cronlock_success_due\S+ (\S+)$", host.run("cat /var/lib/node/*.prom").stdout, re.M)
    return float(found[1]) if found else None


@pytest.mark.parametrize(("system", "busybox"), [(None, False), ("cronie", False), (None, True)])
def test_a_job_runs_at_its_time_in_its_own_zone_and_not_in_the_hosts(lab, system, busybox):
    host = lab.add_host("web1", users=["alice"], timezone=HOST_ZONE, system=system)
    if busybox:
        host.use_busybox_crontab()
    # One job for each of the coming minutes, as cron may be slow to start. Cron launches the early ones just as often.
    ticks = [(int(time.time()) // 60 + ahead) * 60 for ahead in range(1, 5)]
    jobs = [
        {
            "name": f"{kind}{tick}",
            "schedule": daily_at(tick, zone),
            "job": f"echo {kind} {tick} $(date +%s) >>/shared/ran",
        }
        for tick in ticks
        for kind, zone in (("early", HOST_ZONE), ("due", JOB_ZONE))
    ]
    Modules(host).cron_guarded(jobs=jobs, user="alice", timezone=JOB_ZONE.lower(), verify=True)
    host.start_cron(speed=1 if busybox else 5, busybox=busybox)
    wait_for(lambda: host.read("/shared/ran"), "a job to run", timeout=100)
    host.stop_cron()
    wait_for(lambda: host.run("pgrep -u alice", check=False).returncode, "the launches to end")
    for line in host.read("/shared/ran").splitlines():
        kind, tick, started = line.split()
        assert kind == "due" and int(tick) <= int(started) < int(tick) + 60


def test_a_zone_that_the_host_lacks_is_refused_before_anything_is_written(host, modules):
    host.run("rm /usr/share/zoneinfo/Asia/Tokyo")
    before = snapshot(host)
    for zone in ("Asia/Tokyo", "right/UTC", "zone.tab", "America"):
        assert f"timezone '{zone}' is not a zone" in modules.refusal("cron_guarded", **BILLING, timezone=zone)
    assert snapshot(host) == before


def test_the_time_by_which_a_success_is_due_follows_the_entry(host, modules):
    options = {**BILLING, "metrics_dir": "/var/lib/node", "user": "alice"}
    modules.cron_guarded(**options)
    assert success_due(host) % 86400 == 2.5 * 3600 and success_due(host) > time.time() - 60
    modules.cron_guarded(**options, timezone="Asia/Tokyo", catch_up="1h", timeout="30m")
    assert success_due(host) % 86400 == 19 * 3600
    modules.cron_guarded(**options, disabled=True)
    assert success_due(host) is None and not modules.cron_guarded(**options, disabled=True)["changed"]


def test_a_group_that_is_added_again_meets_the_run_that_still_holds_it(host, modules):
    dump = {"name": "dump", "job": HOLD, "lock_group": "db", "schedule": "0 3 * * *"}
    [job] = modules.cron_guarded(**dump)["jobs"]
    host.spawn(job["entry"].split(None, 5)[-1])
    wait_for(lambda: host.read("/shared/pid"), "the job to start")
    modules.cron_guarded(name="dump", state="absent")
    assert modules.cron_guarded(**dump)["jobs"] == [job]


def test_applying_a_fleet_job_that_catches_up_prepares_redis_or_warns(fleet_host, modules, store):
    options = {**BILLING, "guard": "cronlock", "catch_up": "6h", "user": "alice"}
    store.run("redis-cli config set appendonly no", env={"REDISCLI_AUTH": "hunter2"})
    [warning] = modules.cron_guarded(**options)["warnings"]
    assert "appendonly" in warning
    assert '"proof_since": 1' in fleet_host.run("cronlock --status --json -- billing").stdout
    fleet_host.run("echo CRONLOCK_PORT=6390 >>/etc/cronlock.conf")
    again = modules.cron_guarded(**options)
    assert not again["changed"] and "may be unable to catch up" in again["warnings"][0]


def test_the_roles_defaults_reach_its_own_decisions(lab, store, playbooks):
    host = lab.add_host("web1", users=["alice", "bob"], sshd=True)
    variables = {
        "cronlock_redis_host": "store",
        "cronlock_redis_password": "hunter2",
        "cronlock_job_defaults": {"guard": "cronlock", "user": "alice", "cron_file": "app", "timezone": "UTC"},
        "cronlock_jobs": [
            BILLING,
            {"name": "warm", "job": "warm", "special_time": "reboot", "guard": "solo", "user": "bob", "cron_file": ""},
        ],
    }
    playbooks.role(**variables)
    assert re.search(r"0-59/15 \* \* \* \* alice exec \S+/cronlock .*--timezone=UTC", host.read("/etc/cron.d/app"))
    assert "@reboot exec /usr/local/bin/solo -port=" in crontab(host, "bob")
    assert "hunter2" in host.run("cat /etc/cronlock.conf*", "alice", check=False).stdout
    assert "hunter2" not in host.run("cat /etc/cronlock.conf*", "bob", check=False).stdout
    playbooks.role(**variables, cronlock_state="absent")
    assert not host.path("/etc/cron.d/app").exists() and crontab(host, "bob") == ""
