"""The walkthrough and the recipes, followed as a reader would."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

from lab.waiting import wait_for
from support.manual import assert_shown, blocks, examples, sessions
from support.modules import Modules, backdate, backdate_redis

pytestmark = pytest.mark.hosts
WALKTHROUGH = "docs/walkthrough.md"
RECIPES = "docs/recipes.md"
# The first attempt lasts until its host dies.
REBUILD = """#!/bin/sh
echo "$(hostname) $CRONLOCK_ATTEMPT $CRONLOCK_FENCE" >>/shared/rebuilds
[ "$CRONLOCK_ATTEMPT" = 2 ] || sleep infinity
"""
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
    playbooks.typed(rollout[0])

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
        output = survivor.run(show[0]).stdout
        return "Redis did not answer" not in output and output

    assert_shown(show[1], wait_for(shown_with_an_answer, "Redis to answer cronctl"))


def test_the_backup_is_made_and_a_secret_reaches_only_its_job(lab, playbooks):
    host = lab.add_host("web1", sshd=True)
    host.run("id postgres || useradd -m postgres; install -d -o postgres /var/backups/app")
    host.write("/usr/bin/pg_dump", '#!/bin/sh\necho "dump $CRONLOCK_ATTEMPT" >"$3"\n', 0o755)
    host.write("/srv/app/bin/mail-customers", '#!/bin/sh\necho "$MAIL_API_KEY"\n', 0o755)
    backup, _, secrets = examples(RECIPES)
    vault = {"vault_backup_ping_url": "http://localhost/backup", "vault_mail_api_key": "it's $ecret"}
    play = {"hosts": "all", "gather_facts": False, "roles": ["ops.cronlock.cronlock"], "tasks": secrets}
    assert "$ecret" not in playbooks.run([play], "--diff", **backup, **vault).stdout
    host.run("cronctl run backup")
    assert host.read("/var/backups/app/app.dump") == "dump 1\n"
    assert "it's $ecret\n" in host.run("cronctl run mailer").stdout
    assert host.run("grep -r ecret /var/spool/cron", check=False).stdout == ""


def test_a_billing_run_through_a_deploy_a_missed_tick_and_a_change_of_hosts(lab, store, fleet, playbooks):
    old, new = fleet
    for host in fleet:
        host.write("/srv/app/bin/bill", '#!/bin/sh\necho "$*" >>/shared/billed\n', 0o755)
    billing = examples(RECIPES)[1]
    # The tick must be past its catch_up, whenever this runs.
    tick = datetime.fromtimestamp(time.time() - 7 * 3600, ZoneInfo("America/New_York"))
    billing["cronlock_jobs"][0]["schedule"] = f"{tick.minute} {tick.hour} * * *"
    lab.inventory(playbooks.folder / "hosts.yml", variables=billing)
    pause, resume, run_missed, add, retire = "".join(blocks(RECIPES, "sh")).splitlines()

    def states():
        return [job["state"] for host in fleet for job in Modules(host).cron_guarded_info()["jobs"]]

    playbooks.typed(add.replace(new.name, old.name))
    playbooks.typed(add)
    playbooks.typed(pause)
    assert states() == ["paused", "paused"]
    playbooks.typed(resume)

    for host in fleet:
        backdate(host, hours=10)
    backdate_redis(store, hours=10)
    assert states() == ["missed", "missed"]
    [(show, shown)] = sessions(RECIPES)
    assert_shown(shown, new.run(show).stdout)
    playbooks.typed(run_missed)
    assert new.read("/shared/billed") == f"--day {tick:%Y-%m-%d}\n"

    playbooks.typed(retire)
    assert states() == ["paused", "ok"]
