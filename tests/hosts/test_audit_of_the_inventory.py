"""The audit compares each host with the jobs that the inventory lists for it."""

import json

import pytest

from support.modules import Modules

pytestmark = pytest.mark.hosts


def test_a_job_that_a_host_lacks_is_an_error_and_one_that_is_not_listed_a_warning(lab, playbooks):
    hosts = [lab.add_host(name, sshd=True) for name in ("web1", "web2", "web3", "web4")]
    for host in hosts:
        Modules(host).cron_guarded(
            jobs=[{"name": f"backup {host.name}"}, {"name": "old", "job": ":"}], job="true", minute=0
        )
    # No facts are gathered, and only what names a job is filled in.
    listed = [{"name": "backup {{ inventory_hostname }}", "job": "dump {{ ansible_facts.hostname }}"}, {"name": "new"}]
    playbooks.host_vars("web1", cronlock_jobs=listed)
    playbooks.host_vars(
        "web2",
        cronlock_merge_jobs=True,
        cronlock_jobs_web="{{ more }}",
        more=[{"name": "new"}],
        cronlock_jobs=listed[:1],
    )
    playbooks.host_vars("web3", cronlock_jobs="{{ set_by_a_play }}")

    def audit(**variables):
        done = playbooks.run("audit", check=False, **variables)
        problems = json.loads((playbooks.folder / "cronlock-audit.json").read_text())["problems"]
        return done, [problem for problem in problems if problem["kind"] != "cron_not_running"]

    done, problems = audit()
    assert [(each["severity"], each["kind"], each["hosts"]) for each in problems] == [
        ("error", "not_applied", ["web1", "web2"]),
        ("warning", "unlisted", ["web1", "web2"]),
        ("warning", "unknown", ["web3"]),
    ]
    assert "job 'new'" in problems[0]["message"] and "job 'old'" in problems[1]["message"]
    assert done.returncode and "set_by_a_play" in problems[2]["message"]
    done, problems = audit(cronlock_audit_inventory=False)
    assert (done.returncode, problems) == (0, [])
