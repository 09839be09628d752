"""The export, through Ansible and on to a rollout."""

import pytest

from support.modules import Modules, crontab, launch, set_crontab, snapshot

pytestmark = [pytest.mark.hosts, pytest.mark.long]
BRACES = "0 3 * * * echo '{{ 1 + 1 }}' \"$GREETING\" \\%d\n"


def test_an_exported_fleet_rolls_out_with_the_same_meaning_and_locks(lab, playbooks):
    web1, web2 = hosts = [lab.add_host(name, users=["alice"], sshd=True) for name in ("web1", "web2")]
    for host in hosts:
        set_crontab(host, f"GREETING=hello\n{BRACES}@daily mysqldump -phunter2 shop\n")
    web1.write("/etc/cron.d/shop", "@hourly alice /bin/sync\n", 0o644)
    adopted = Modules(web2).cron_guarded_adopt()["jobs"][0]
    before = [snapshot(host) for host in hosts]
    dest = playbooks.folder / "cronlock-export"

    assert "Would export 3 lines as 2 jobs" in playbooks.run("export", "--check").words
    assert not dest.exists()
    done = playbooks.run("export")
    assert "mysqldump, in the crontab of root line 3, on web1, web2" in done.words
    files = {path: path.read_text() for path in dest.rglob("*.yml")}
    assert "hunter2" not in done.stdout + str(files)
    assert [snapshot(host) for host in hosts] == before

    assert "WARNING]: Unable to parse" not in playbooks.role("-i", dest).words
    jobs = [{job["name"]: job for job in Modules(host).cron_guarded_info()["jobs"]} for host in hosts]
    assert jobs[0].keys() == {"echo", "shop-sync"} and jobs[1]["echo"]["port"] == adopted["port"]
    for host, own in zip(hosts, jobs, strict=True):
        assert crontab(host).count("GREETING=hello") == 2
        ran = launch(host, own["echo"], env={"SHELL": "/bin/sh", "GREETING": "hello"})
        assert ran.stdout == "{{ 1 + 1 }} hello %d\n"

    set_crontab(web1, "@weekly /bin/ls\n", "alice")
    playbooks.host_vars("web2", ansible_python_interpreter="/missing")
    done = playbooks.run("export", "-i", dest, check=False)
    assert done.returncode and "the export lacks web2" in done.words
    assert "host_vars/web1/cronlock_jobs_web1_2.yml: ls" in done.words
    assert {path: path.read_text() for path in files} == files
