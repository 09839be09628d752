"""The walkthrough and the recipes, followed as a reader would."""

import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml

from lab.waiting import wait_for
from support.manual import assert_shown, blocks, commands, examples, sessions
from support.modules import HOLD, Modules, backdate, hold, launch
from support.release import clock_at

pytestmark = pytest.mark.hosts
WALKTHROUGH = "docs/walkthrough.md"
RECIPES = "docs/recipes.md"
# The first attempt lasts until its host dies.
REBUILD = """#!/bin/sh
echo "$(hostname) $CRONLOCK_ATTEMPT $CRONLOCK_FENCE" >>/shared/rebuilds
[ "$CRONLOCK_ATTEMPT" = 2 ] || sleep infinity
"""
BILL = """#!/bin/sh
[ ! -e /shared/broken ] || { echo the bank returned 503; exit 3; }
echo $2 >>/shared/billed
"""
DAY = 86400
LAST_BILLING = datetime.fromtimestamp(time.time() - 9 * 3600, ZoneInfo("America/New_York"))
# Redis stays on real time while cron's clock races.
FOR_A_FAST_CLOCK = {"cronlock_settings": {"max_skew": 0}, "cronlock_job_defaults": {"lease": 6}}


@pytest.fixture
def store(lab):
    store = lab.add_host("store")
    store.start_redis("--appendonly", "yes")
    return store


@pytest.fixture
def fleet(lab, store):
    hosts = [lab.add_host(name, sshd=True) for name in ("web1", "web2")]
    for host in hosts:
        host.run(f"echo {store.address} redis.internal >>/etc/hosts")
    return hosts


def test_from_a_first_audit_to_a_job_that_survives_its_host(lab, fleet, playbooks):
    [table] = blocks(WALKTHROUGH, "crontab")
    for host in fleet:
        for program in ("/srv/app/bin/sync-prices", "/srv/app/artisan", "/usr/bin/php"):
            host.write(program, "#!/bin/sh\n", 0o755)
        host.write("/srv/app/bin/rebuild-search", REBUILD, 0o755)
        host.write("/etc/environment", "FAKETIME_DONT_FAKE_MONOTONIC=1\n")
        host.run("crontab -u www-data -", input=table)
        host.start_cron(speed=0.001, start_at="2037-01-14T06:00:01")
    lab.inventory(playbooks.folder / "hosts.yml", variables=FOR_A_FAST_CLOCK)
    *until_export, rollout, show = sessions(WALKTHROUGH)
    for command, shown in until_export:
        assert_shown(shown, playbooks.typed(command).stdout)

    [edited] = blocks(WALKTHROUGH, "yaml")
    exported = playbooks.folder / edited.split()[1]
    assert yaml.safe_load(re.sub(r".*# new.*", "", edited)) == yaml.safe_load(exported.read_text())
    exported.write_text(edited)
    assert_shown(rollout[1], playbooks.typed(rollout[0]).stdout)

    for host in fleet:
        host.start_cron(speed=60, start_at="2037-01-14T06:56:00")
    winner = wait_for(lambda: fleet[0].read("/shared/rebuilds"), "the first run").split()[0]
    [survivor] = [host for host in fleet if host.name != winner]
    lab.hosts[winner].destroy()
    wait_for(lambda: re.search("outcome=ran .*rebuild-search", survivor.syslog()), "the second run")
    first, second = (line.split() for line in survivor.read("/shared/rebuilds").splitlines())
    assert second[:2] == [survivor.name, "2"]
    assert int(second[2]) > int(first[2])

    def shown_with_an_answer():
        """cronctl gives Redis 3 s, which a busy machine can spend on starting cronlock."""
        done = survivor.run(show[0], env=survivor.clock_env, check=False)
        return "Redis did not answer" not in done.stdout + done.stderr and done.stdout

    assert_shown(show[1], wait_for(shown_with_an_answer, "Redis to answer cronctl"))


def test_the_backup_is_made_and_a_secret_reaches_only_its_job(lab, playbooks):
    host = lab.add_host("web1", sshd=True)
    host.run("id postgres || useradd -m postgres; install -d -o postgres /var/backups/app")
    host.write("/usr/bin/pg_dump", '#!/bin/sh\necho "dump $CRONLOCK_ATTEMPT" >"$3"\n', 0o755)
    host.write("/srv/app/bin/mail-customers", '#!/bin/sh\necho "$MAIL_API_KEY"\n', 0o755)
    [backup] = examples(f"{RECIPES}#A nightly backup")
    [secrets] = examples(f"{RECIPES}#Secrets for a job")
    vault = {"vault_backup_ping_url": "http://localhost/backup", "vault_mail_api_key": "it's $ecret"}
    play = {"hosts": "all", "gather_facts": False, "roles": ["ops.cronlock.cronlock"], "tasks": secrets}
    assert "$ecret" not in playbooks.run([play], "--diff", **backup, **vault).stdout
    host.run("cronctl run backup")
    assert host.read("/var/backups/app/app.dump") == "dump 1\n"
    assert "it's $ecret\n" in host.run("cronctl run mailer").stdout
    assert host.run("grep -r ecret /var/spool/cron", check=False).stdout == ""


def recipe_jobs(heading):
    [variables] = examples(f"{RECIPES}#{heading}")
    return variables["cronlock_jobs"]


@pytest.mark.faketime
def test_the_upload_waits_for_its_dump(host, modules):
    host.write("/usr/bin/pg_dump", "#!/bin/sh\necho dumped >>/shared/log\n", 0o755)
    host.write("/srv/upload.sh", "#!/bin/sh\necho uploaded >>/shared/log\n", 0o755)
    dump, upload = modules.cron_guarded(jobs=recipe_jobs("A dump and its upload"))["jobs"]
    three = (int(time.time()) // DAY + 2) * DAY + 3 * 3600
    for job, delay in ((upload, 2), (dump, 3), (upload, 62)):
        launch(host, job, env=clock_at(three + delay), check=True)
    assert host.read("/shared/log") == "dumped\nuploaded\n"


def test_a_heavy_job_is_limited_and_stays_under_its_guard(lab):
    host = lab.add_host("web1", system="systemd")
    host.write("/srv/index.sh", "#!/bin/sh\nnice; ionice\n", 0o755)
    limits = 'systemctl show -p MemoryMax "$(sed -n "s,^0::.*/,,p" /proc/self/cgroup)"'
    host.write("/srv/report.sh", f"#!/bin/sh\n{limits} >/shared/limits\n{HOLD}\n", 0o755)
    index, report = Modules(host).cron_guarded(jobs=recipe_jobs("A heavy job"))["jobs"]
    assert launch(host, index).stdout == "19\nidle\n"
    _, pid = hold(host, report)
    assert host.read("/shared/limits") == f"MemoryMax={2 * 1024**3}\n"
    host.run("cronctl stop report")
    assert not host.path(f"/proc/{pid}").exists()


@pytest.fixture
def billing(lab, fleet, playbooks):
    """The recipe's variables. Its latest tick is past its catch_up, whenever this runs."""
    [variables] = examples(f"{RECIPES}#A billing run")
    variables["cronlock_jobs"][0]["schedule"] = f"0 {LAST_BILLING.hour} * * *"
    for host in fleet:
        host.write("/srv/app/bin/bill", BILL, 0o755)
        Modules(host).cronlock_config(settings={"host": variables["cronlock_redis_host"]})
        Modules(host).cron_guarded(jobs=variables["cronlock_jobs"])
    lab.inventory(playbooks.folder / "hosts.yml", variables=variables)
    return variables


def test_a_failed_day_is_found_and_run_again_and_a_missed_one_is_filled_in(store, fleet, billing):
    host = fleet[0]
    backdate(host, hours=48)
    store.run("redis-cli hmset cronlock.{cronlock.billing}:state proof_since 1 whole_since 1 whole_for 1 spans:1 ''")
    missed, failed = (f"{LAST_BILLING - timedelta(days):%F}" for days in (1, 0))
    host.write("/shared/broken", "")
    host.run("cronctl run billing --missed", check=False)
    for command, shown in sessions("docs/on-call.md"):
        assert_shown(shown, host.run(command).stdout)

    host.path("/shared/broken").unlink()
    for heading, day in (("Rerunning a day", failed), ("A backfill", missed)):
        for command in commands(f"{RECIPES}#{heading}"):
            host.run(command.replace("2027-01-14", day))
    assert host.read("/shared/billed").split() == [failed, missed]


def test_a_deploy_a_move_of_redis_a_new_schedule_and_a_retired_host(lab, store, fleet, billing, playbooks):
    def found(field):
        return [job[field] for host in fleet for job in Modules(host).cron_guarded_info()["jobs"]]

    pause, resume, _on_one_host = commands(f"{RECIPES}#A deploy window")
    playbooks.typed(pause)
    assert found("paused") == [True, True]
    playbooks.typed(resume)

    store.start_redis("--appendonly", "yes", port=6380)
    billing["cronlock_redis_port"] = 6380
    lab.inventory(playbooks.folder / "hosts.yml", variables=billing)
    for command in commands(f"{RECIPES}#Moving Redis"):
        playbooks.typed(command)
    assert found("paused") == [False, False] and all(":6380" in place for place in found("redis"))

    billing["cronlock_jobs"][0]["schedule"] = f"7 {LAST_BILLING.hour} * * *"
    lab.inventory(playbooks.folder / "hosts.yml", variables=billing)
    [preview] = commands(f"{RECIPES}#Changing a schedule")
    assert "--schedule='7 " in playbooks.typed(preview).words and found("schedule")[0].startswith("0 ")

    [retire] = commands(f"{RECIPES}#Adding and retiring hosts")
    playbooks.typed(retire)
    assert found("paused") == [True, False]
