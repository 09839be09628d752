"""Secrets in `job_env`, which reach the job and nothing else."""

import json

import pytest

from support.modules import crontab, launch, snapshot

pytestmark = pytest.mark.hosts
SECRET = "s3cr3t 50% 'né' = $HOME\\"
MAILER = {"name": "mailer", "job": "printenv API_KEY REGION; ps -eww -o args", "schedule": "0 8 * * *", "user": "alice"}


def with_key(key=SECRET, **more):
    return MAILER | {"job_env": {"API_KEY": key, "REGION": "north"}} | more


def env_files(host):
    return host.run("find /var/lib/cronlock -name '*.env*' -printf '%u %m\\n'").stdout.splitlines()


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_a_secret_reaches_the_job_and_no_crontab_result_log_or_command_line(fleet_host, modules, dry, guard):
    before = snapshot(fleet_host)
    assert dry.cron_guarded(**with_key(guard=guard))["changed"] and snapshot(fleet_host) == before
    applied = modules.cron_guarded(**with_key(guard=guard))
    key, region, processes = launch(fleet_host, applied["jobs"][0], check=True).stdout.split("\n", 2)
    assert (key, region, env_files(fleet_host)) == (SECRET, "north", ["alice 600"])
    shown = json.dumps([applied, modules.cron_guarded_info()])
    assert "s3cr3t" not in shown + processes + crontab(fleet_host, "alice") + fleet_host.syslog()
    assert not modules.cron_guarded(**with_key(guard=guard))["changed"]


def test_the_file_follows_the_value_and_the_job(host, modules):
    def fingerprint():
        return modules.cron_guarded_info(salt="salt")["jobs"][0]["variables"]["API_KEY"]

    modules.cron_guarded(jobs=[with_key()])
    first = fingerprint()
    changed = modules.cron_guarded(jobs=[with_key("other")])
    assert changed["changed"] and "diff" not in changed and fingerprint() != first
    [moved] = modules.cron_guarded(jobs=[with_key(user="bob")])["jobs"]
    assert launch(host, moved).stdout.startswith(SECRET) and env_files(host) == ["bob 600"]
    assert "the secret API_KEY" in modules.refusal("cronlock_host", jobs=[with_key(user="bob")], state="unguarded")
    modules.cron_guarded(jobs=[], exclusive=True)
    assert env_files(host) == []


@pytest.mark.parametrize("damage", ["rm", "truncate -s 12"])
def test_a_job_does_not_start_without_its_secret_and_says_so(host, modules, damage):
    [job] = modules.cron_guarded(**with_key())["jobs"]
    host.run(f"{damage} /var/lib/cronlock/*/*.env")
    refused = launch(host, job)
    assert refused.stdout == "" and "job_env" in refused.stderr and "apply the job again" in refused.stderr
    assert [problem["severity"] for problem in modules.problems()] == ["error"]
    assert modules.cron_guarded(**with_key())["changed"] and launch(host, job).stdout.startswith(SECRET)
