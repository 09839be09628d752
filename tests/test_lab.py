"""The lab keeps its hosts apart from the machine and from each other."""

import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lab import Lab
from lab.namespaces import start_time
from lab.systemd import own_cgroup
from lab.waiting import wait_for
from support.modules import Modules, crontab

pytestmark = pytest.mark.hosts
BOOT_ID = "/proc/sys/kernel/random/boot_id"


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


def cgroups_of(folder):
    return list(own_cgroup().glob(Path(folder).name))


@pytest.mark.parametrize("system", [None, "systemd"])
def test_hosts_end_with_the_process_that_made_them(system):
    script = f"import lab; made = lab.Lab(); host = made.add_host('one', system={system!r})"
    script += "; print(host.pid, made.folder, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, text=True, **pipes) as maker:
        pid, folder = maker.stdout.readline().split()
        assert bool(cgroups_of(folder)) == (system == "systemd")
        maker.kill()
    wait_for(lambda: start_time(pid) is None and not Path(folder).exists(), "the lab to end")
    assert cgroups_of(folder) == []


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


def test_systemd_is_the_first_process_and_runs_none_of_the_machines_servers(lab):
    host = lab.add_host("one", system="systemd", sshd=True)
    assert host.read("/proc/1/comm") == "systemd\n"
    assert host.run("systemctl is-system-running").stdout == "running\n"
    services = host.run("systemctl list-units --type=service --plain --no-legend").stdout.splitlines()
    assert [line.split()[0] for line in services] == ["cron.service", "lab-syslog.service", "ssh.service"]


def test_systemd_has_no_hold_on_the_machines_kernel_and_leaves_no_cgroup():
    with Lab() as lab:
        host = lab.add_host("one", system="systemd")
        for path in ("/proc/sys/fs/file-max", "/proc/sys/kernel/core_pattern", "/sys/kernel"):
            assert host.run(["findmnt", "-no", "OPTIONS", "--target", path]).stdout.startswith("ro,")
        [cgroup] = cgroups_of(lab.folder)
        assert host.path("/sys/fs/cgroup").samefile(cgroup / "one")
        host.spawn("exec sleep 600")
        host.destroy()
        assert not (cgroup / "one").exists()
        lab.add_host("one", system="systemd")
    assert not cgroup.exists()


# It takes its time over TERM, and cron is gone by then only if the units were stopped first.
SLOW_TO_END = """#!/bin/sh
trap 'sleep 0.5; echo "TERM, with $(pgrep -cf "^/usr/sbin/cron -f") crons" >/shared/$1; exit' TERM
echo started >/shared/$1
while :; do sleep 0.1; done
"""


def test_a_reboot_stops_the_units_then_sends_term_to_all_that_is_left_and_waits(lab):
    host = lab.add_host("one", users=["alice"], system="systemd")
    host.write("/srv/slow", SLOW_TO_END, 0o755)
    host.write("/etc/cron.d/slow", "* * * * * alice mkdir /shared/once && /srv/slow job\n")
    host.start_cron(speed=60)
    by_hand = host.spawn(["/srv/slow", "by-hand"])
    wait_for(lambda: host.read("/shared/job") and host.read("/shared/by-hand"), "both to start")
    began = time.monotonic()
    host.reboot()
    assert time.monotonic() - began < 60, "systemd waited for a process that had ended"
    assert host.read("/shared/job") == host.read("/shared/by-hand") == "TERM, with 0 crons\n"
    assert by_hand.poll() is not None


def test_a_reboot_kills_what_ignores_term(lab):
    host = lab.add_host("one", system="systemd")
    host.write("/etc/systemd/system.conf.d/quick.conf", "[Manager]\nDefaultTimeoutStopSec=1\n")
    host.run("systemctl daemon-reload")
    stubborn = host.spawn("trap '' TERM HUP; touch /shared/started; exec sleep 600")
    wait_for(host.path("/shared/started").exists, "the process to start")
    host.reboot()
    assert stubborn.poll() == -signal.SIGKILL


def test_a_reboot_keeps_the_disk_the_address_the_inventory_and_crons_clock(lab, playbooks):
    host, peer = lab.add_host("one", system="systemd", sshd=True), lab.add_host("two")
    host.start_cron(start_at="2031-06-01 12:00:00")
    host.write("/etc/cron.d/boot", "@reboot root date +\\%Y >>/srv/boots\n")
    host.run("touch /run/gone /dev/shm/gone")
    read_boot_id = playbooks.prepared(
        [{"hosts": "one", "gather_facts": False, "tasks": [{"raw": f"cat {BOOT_ID} >>/srv/ids"}]}]
    )
    read_boot_id()
    for boots in (1, 2):
        host.reboot()
        wait_for(lambda boots=boots: host.read("/srv/boots") == "2031\n" * boots, "the job of @reboot")
    read_boot_id()
    assert len({*host.read("/srv/ids").split(), Path(BOOT_ID).read_text().strip()}) == 3
    assert not host.path("/run/gone").exists() and not host.path("/dev/shm/gone").exists()
    assert host.run(["cat", __file__]).stdout == Path(__file__).read_text()
    peer.run("busybox ping -c 1 one")
