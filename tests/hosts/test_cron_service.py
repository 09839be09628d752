"""The role finds cron's service by what the host has, whatever its distribution."""

import pytest

from lab.waiting import wait_for
from support.modules import Modules

pytestmark = [pytest.mark.hosts, pytest.mark.long]
UNITS = "/usr/lib/systemd/system"


def service_of(modules):
    found = modules.cronlock_guards()
    return found["cron_service"], found["cron_enabled"]


def state_of(host, unit):
    return host.run(f"systemctl is-active {unit}; systemctl is-enabled {unit}", check=False).stdout.split()


@pytest.mark.parametrize(
    ("unit", "aliases"), [("cronie", ["cron", "crond"]), ("crond", []), ("cron", ["cronie", "crond"])]
)
def test_under_systemd_the_role_starts_the_real_unit_and_not_an_alias_or_a_leftover_script(
    lab, playbooks, unit, aliases
):
    host = lab.add_host("web1", system="systemd", sshd=True)
    host.run("systemctl disable --now cron")
    host.path(f"{UNITS}/cron.service").rename(host.path(f"{UNITS}/{unit}.service"))
    for alias in aliases:
        host.run(f"ln -s {UNITS}/{unit}.service /etc/systemd/system/{alias}.service")
    host.run("systemctl daemon-reload")
    assert service_of(Modules(host)) == (unit, False)
    playbooks.role()
    assert state_of(host, unit) == ["active", "enabled"]
    assert service_of(Modules(host)) == (unit, True)


@pytest.mark.parametrize(
    "neglect",
    ["systemctl stop cron", "systemctl disable cron", "systemctl disable cron; systemctl enable --runtime cron"],
)
def test_under_systemd_the_role_has_cron_run_now_and_after_a_reboot(lab, playbooks, neglect):
    host = lab.add_host("web1", system="systemd", sshd=True)
    host.run(neglect)
    jobs = [{"name": "boot", "special_time": "reboot", "job": "touch /srv/booted"}]
    playbooks.role(cronlock_jobs=jobs)
    assert state_of(host, "cron") == ["active", "enabled"]
    host.reboot()
    wait_for(host.path("/srv/booted").exists, "the job of @reboot")
    assert Modules(host).cronlock_host(jobs=jobs, can_supply=["service"]).get("lacks", []) == []


def test_under_systemd_a_masked_cron_fails_the_role_and_stays_masked(lab, playbooks):
    host = lab.add_host("web1", system="systemd", sshd=True)
    host.run("systemctl mask --now cron")
    done = playbooks.role(check=False)
    assert done.returncode and "masked" in done.words
    assert state_of(host, "cron") == ["inactive", "masked"]


def test_without_systemd_it_is_the_init_script_and_enabled_only_in_a_runlevel(host, modules):
    host.run("touch /etc/init.d/cronie; rm -f /etc/rc?.d/*cron")
    assert service_of(modules) == ("cron", False)
    host.run("update-rc.d cron defaults")
    assert service_of(modules) == ("cron", True)
    host.run("rm /etc/init.d/cron /etc/init.d/cronie")
    assert service_of(modules) == ("", False)


def test_the_role_enables_a_running_cron_and_says_when_it_has_no_service(lab, playbooks):
    host = lab.add_host("web1", sshd=True)
    host.start_cron()
    host.run("rm -f /etc/rc?.d/*cron")
    playbooks.role()
    assert host.run("ls /etc/rc2.d/S*cron", check=False).returncode == 0
    host.run("rm /etc/init.d/cron")
    assert "the role cannot enable it" in playbooks.role().words
    host.stop_cron()
    done = playbooks.role(check=False)
    assert done.returncode and "Start cron yourself" in done.words
