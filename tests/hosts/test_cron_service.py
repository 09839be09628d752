"""The role finds cron's service by what the host has, whatever its distribution."""

import pytest

pytestmark = pytest.mark.hosts
UNITS = "/usr/lib/systemd/system"
# Hosts of the lab cannot boot systemd, so this answers for it.
SYSTEMCTL = '#!/bin/sh\n[ "$1" = is-enabled ] && grep -qx "$2" /etc/enabled && echo enabled || echo disabled\n'


def service_of(modules):
    found = modules.cronlock_guards()
    return found["cron_service"], found["cron_enabled"]


@pytest.mark.parametrize(
    ("unit", "aliases"), [("cronie", ["cron", "crond"]), ("crond", []), ("cron", ["cronie", "crond"])]
)
def test_under_systemd_it_is_the_real_unit_and_not_an_alias_or_a_leftover_script(host, modules, unit, aliases):
    host.run(f"mkdir -p /run/systemd/system; rm {UNITS}/cron.service; touch {UNITS}/{unit}.service /etc/enabled")
    host.write("/usr/bin/systemctl", SYSTEMCTL, 0o755)
    for alias in aliases:
        host.run(f"ln -s {UNITS}/{unit}.service /etc/systemd/system/{alias}.service")
    assert service_of(modules) == (unit, False)
    host.write("/etc/enabled", f"{unit}.service\n")
    assert service_of(modules) == (unit, True)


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
