"""The lab keeps its hosts apart from the machine and from each other."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lab.namespaces import start_time
from lab.waiting import wait_for
from support.modules import Modules, crontab

pytestmark = pytest.mark.hosts


def test_changes_stay_on_their_host(lab):
    one, two = lab.add_host("one", users=["alice"]), lab.add_host("two")
    one.run("echo '@daily true' | crontab -", user="alice")
    one.run("touch /etc/lab-probe /usr/local/bin/lab-probe /dev/shm/lab-probe")
    one.write("/var/run/lab-probe", "")  # /var/run is an absolute symlink

    for folder in ("/etc", "/usr/local/bin", "/dev/shm", "/run"):
        assert one.path(f"{folder}/lab-probe").exists()
        assert not two.path(f"{folder}/lab-probe").exists()
        assert not Path(folder, "lab-probe").exists()
    assert two.run("ls /var/spool/cron/crontabs").stdout == ""
    assert one.run("hostname").stdout == "one\n" != f"{socket.gethostname()}\n"


def test_any_user_can_read_the_checkout_and_nobody_can_write_it(lab):
    host = lab.add_host("one", users=["alice"])
    assert host.run(["cat", __file__], user="alice").stdout == Path(__file__).read_text()
    assert host.run(["test", "-w", __file__], check=False).returncode == 1


def test_hosts_reach_each_other_unless_blocked(lab):
    one, two = lab.add_host("one"), lab.add_host("two")
    two.block(one)
    assert one.run("busybox ping -c 1 -W 1 two", check=False).returncode == 1
    two.unblock()
    one.run("busybox ping -c 1 two")


def test_hosts_end_with_the_process_that_made_them():
    script = "import lab; made = lab.Lab(); print(made.add_host('one').pid, made.folder, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, text=True, **pipes) as maker:
        pid, folder = maker.stdout.readline().split()
        maker.kill()
    wait_for(lambda: start_time(pid) is None and not Path(folder).exists(), "the lab to end")


def test_fast_crons_fire_on_one_clock(lab):
    for name, skew in (("one", 0), ("two", 3600)):
        host = lab.add_host(name, users=["alice"])
        host.write("/etc/cron.d/tick", f"* * * * * alice date +\\%s >>/shared/{name}\n")
        host.start_cron(speed=30, skew=skew)

    def minutes(name):
        return {int(line) // 60 for line in host.read(f"/shared/{name}").split()}

    wait_for(lambda: minutes("one") & {minute - 60 for minute in minutes("two")}, "a tick on both hosts")


@pytest.mark.parametrize(("system", "package"), [("cronie", "cronie"), ("cron197", "cron"), ("systemd-cron",) * 2])
def test_a_debian_13_host_has_the_cron_that_it_asks_for(lab, system, package):
    host = lab.add_host("one", users=["alice"], system=system, sshd=True)
    host.run("echo '@daily true' | crontab -", user="alice")
    assert crontab(host, "alice") == "@daily true\n"
    assert host.run("dpkg --search /usr/bin/crontab").stdout == f"{package}: /usr/bin/crontab\n"
    assert host.run("python3 --version").stdout.startswith("Python 3.13.")


@pytest.mark.parametrize("system", ["cronie", "cron197"])
def test_debian_13_runs_jobs_on_the_fast_clock_and_logs_and_mails_them(lab, system):
    host = lab.add_host("one", users=["alice"], system=system)
    Modules(host).cronlock_guards()
    host.start_redis()
    host.write("/etc/cron.d/tick", "* * * * * alice /usr/local/bin/solo -port=3000 date +year=\\%Y\n")
    for year in (2031, 2032):
        host.start_cron(speed=30, start_at=f"{year}-06-01 12:00:30")
        wait_for(lambda year=year: f"year={year}" in host.mail(), "the job's mail")
    assert "(alice) CMD (/usr/local/bin/solo" in host.syslog()
