"""The way out: the role leaves the listed jobs to plain cron, and goes."""

import pytest

from lab.waiting import wait_for
from support.modules import crontab, launch, set_crontab, snapshot

pytestmark = pytest.mark.hosts
SHOW = r"""printf '%s|' "$PWD" "$MODE" 'a\\b' 'it'\''s' 50\%"""


@pytest.fixture
def host(lab, system):
    return lab.add_host("web1", users=["alice"], sshd=system is None, system=system)


def test_the_jobs_stay_as_ansibles_own_module_would_write_them_and_the_guards_go(host, modules, dry, playbooks):
    jobs = [
        {"name": "backup", "job": r"date +\%F", "minute": 5, "user": "alice"},
        {"name": "idle", "job": "true", "special_time": "daily", "disabled": True},
        {"name": "prune", "job": "prune", "minute": 0, "hour": 3, "cron_file": "app", "user": "alice"},
    ]
    set_crontab(host, "MAILTO=ops\n# Ours.\n@daily other\n")
    modules.cronlock_host(jobs=jobs, metrics_dir="/var/lib/metrics", config={"settings": {"host": "store"}})
    before = snapshot(host)
    foretold = dry.cronlock_host(jobs=jobs, state="unguarded")
    assert foretold["changed"] and snapshot(host) == before
    assert "removes /usr/local/bin/solo" in foretold["warnings"][-1]

    done = playbooks.run("rollout", cronlock_jobs=jobs, cronlock_state="unguarded")
    assert "leaves job 'backup', job 'idle', job 'prune' to plain cron" in done.words
    assert host.run("find /usr/local/bin /var/lib/metrics /etc/cronlock.conf -type f", check=False).stdout == ""
    assert crontab(host) == "MAILTO=ops\n# Ours.\n@daily other\n#Ansible: idle\n#@daily true\n"
    assert "changed=0" in playbooks.tasks(*({"ansible.builtin.cron": job} for job in jobs)).words
    again = modules.cronlock_host(jobs=jobs, state="unguarded")
    assert (again["changed"], again["warnings"]) == (False, [])


@pytest.mark.parametrize("system", [None, "cronie"])
def test_plain_cron_runs_a_job_as_its_guard_did(host, modules):
    host.run(["mkdir", "/home/alice/my 100%"], "alice")
    variants = {
        "typed": {"job": r"date -d @0 +\%Y-%m"},
        "escapes": {"job": SHOW},
        "folder": {"job": f"true & {SHOW}", "chdir": "~/my 100%"},
        "variables": {
            "job": f"true; {SHOW}; echo ${{BASH:+bash}}",
            "job_env": {"MODE": "5% 'a'", "SHELL": "/bin/bash"},
        },
    }
    jobs = [{**job, "name": name, "job": f"{job['job']} >>/shared/{name}"} for name, job in variants.items()]
    task = {"jobs": jobs, "job_defaults": {"user": "alice"}}
    jobs[-1]["job"] = f"{{ {variants['variables']['job']}; }} >>/shared/variables"
    for entry in modules.cronlock_host(**task)["jobs"]:
        launch(host, {**entry, "entry": entry["entry"].replace("\\%", "%")})
    guarded = {name: host.read(f"/shared/{name}") for name in variants}
    assert guarded["variables"] == "/home/alice|5% 'a'|a\\\\b|it's|50%|bash\n"
    host.run("cd /shared; rm typed escapes folder variables")

    modules.cronlock_host(**task, state="unguarded")
    host.start_cron(speed=60)
    wait_for(
        lambda: all(host.read(f"/shared/{name}").startswith(guarded[name]) for name in variants), "the same output"
    )


def test_jobs_that_plain_cron_would_run_differently_are_named_and_nothing_changes(fleet_host, modules):
    differences = {
        "fleet": ({"guard": "cronlock"}, "is a fleet job"),
        "zoned": ({"timezone": "Asia/Tokyo", "catch_up": "1h"}, "has timezone, catch_up"),
        "limited": ({"timeout": 5, "retries": 1, "lock_group": "db"}, "has retries, timeout, lock_group"),
        "watched": ({"ping": "https://monitor/s3cret", "output": "quiet"}, "has ping, output: quiet"),
        "dated": ({"job": "echo ${CRONLOCK_TICK}"}, "uses CRONLOCK_TICK"),
        "paused": ({}, "is paused"),
    }
    jobs = [{"name": name, "job": "true", **options} for name, (options, why) in differences.items()]
    jobs.append({"name": "plain", "job": "true", "output": "keep"})
    modules.cronlock_host(jobs=jobs)
    modules.cron_guarded_control(name="paused", action="pause")
    before = snapshot(fleet_host)
    _heading, *lines = modules.refusal("cronlock_host", jobs=jobs, state="unguarded").splitlines()
    for line, (name, (_, why)) in zip(lines, differences.items(), strict=True):
        assert line.startswith(f"job '{name}' {why}")
    assert "is a fleet job" in modules.refusal(
        "cronlock_host", jobs=[{"name": "fleet", "job": "true"}], state="unguarded"
    )
    assert snapshot(fleet_host) == before

    # The jobs that are not listed keep their guards.
    warnings = modules.cronlock_host(jobs=jobs[-1:], state="unguarded")["warnings"]
    assert crontab(fleet_host).endswith("#Ansible: plain\n* * * * * true\n")
    assert len([each for each in warnings if "stays for as long as" in each]) == 2
