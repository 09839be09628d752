"""The role and the rollout, with jobs from several groups and the host."""

import pytest

from support.modules import crontab, set_crontab

pytestmark = pytest.mark.hosts
SHARED = """
cronlock_merge_jobs: true
cronlock_jobs:
  - {name: billing, job: "bill {{ inventory_hostname }}", user: "{{ omit }}"}
cronlock_jobs_all:
  - name: containers
    job: !unsafe docker ps --format '{{ .Names }} {{ 6 * 7 }}'
"""
OWN = """
cronlock_jobs_host:
  - {name: billing, job: bill web1}
  - {name: mailer, schedule: 0 8 * * *, guard: cronlock, job: !unsafe "mail {{ to }}"}
"""


@pytest.fixture
def web1(lab, playbooks):
    (playbooks.folder / "group_vars").mkdir()
    (playbooks.folder / "group_vars/all.yml").write_text(SHARED)
    (playbooks.folder / "host_vars").mkdir()
    (playbooks.folder / "host_vars/web1.yml").write_text(OWN)
    return lab.add_host("web1", sshd=True)


def test_the_lists_add_up_for_the_preflight_and_the_role_and_unsafe_text_stays(web1, store, playbooks):
    set_crontab(web1, "0 8 * * * mail {{ to }}\n1 8 * * * report\n")
    variables = {
        "cronlock_jobs_play": [{"name": "report", "schedule": "1 8 * * *", "guard": "cronlock", "job": "report"}],
        "cronlock_redis_host": "store",
        "cronlock_redis_password": "hunter2",
    }
    done = playbooks.run([{"import_playbook": "ops.cronlock.rollout", "vars": variables}])
    assert "fleet job 'mailer', 'report' runs unguarded on web1 until" in done.words
    table = crontab(web1)
    names = [line.split()[1] for line in table.splitlines() if line.startswith("#Ansible:")]
    assert names == ["mailer", "report", "billing", "containers"]
    assert "bill web1" in table and "{{ .Names }} {{ 6 * 7 }}" in table and "'mail {{ to }}'" in table


def test_two_definitions_change_nothing_and_without_the_switch_only_the_main_list_counts(web1, playbooks):
    other = [{"name": "billing", "job": "bill web1", "ping": "https://monitor.example/s3cret"}]
    done = playbooks.run("rollout", "-v", cronlock_jobs_other=other, check=False)
    assert done.returncode and "s3cret" not in done.stdout
    assert "'billing' is defined in both cronlock_jobs and cronlock_jobs_other" in done.words.split("[Roll out]")[1]
    assert not web1.path("/usr/local/bin/solo").exists()

    playbooks.role(cronlock_jobs_other=other, cronlock_merge_jobs="no")
    assert crontab(web1).count("#Ansible:") == 1 and "bill web1" in crontab(web1)
