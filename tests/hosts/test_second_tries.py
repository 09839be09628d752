"""A host on which the role has to try another way holds up no other host of its batch."""

import re

import pytest
from test_role import SYSTEM_REDIS_PY, wheel_of_installed_redis

from support.modules import crontab

pytestmark = [pytest.mark.hosts, pytest.mark.system_python, pytest.mark.long]
BACKUP = {"name": "backup", "job": "true", "minute": 5}
FLEET = {
    "cronlock_jobs": [BACKUP | {"guard": "cronlock"}],
    "cronlock_redis_host": "store",
    "cronlock_redis_password": "hunter2",
    "cronlock_pip_args": ["--no-index", "--find-links=/shared", "redis"],
}
INDEX = """
for f in *.deb; do
  dpkg-deb -f $f; echo "Filename: ./$f"; stat -c "Size: %s" $f; echo "SHA256: $(sha256sum <$f | cut -c-64)"; echo
done >Packages
"""


@pytest.fixture
def hosts(lab):
    """The first is ready. The others need their cron started, so they get their jobs only in the role's last task."""
    hosts = [lab.add_host(f"web{number}", sshd=True) for number in (1, 2, 3)]
    hosts[0].start_cron()
    return hosts


def take_away(host, package, is_on_offer):
    """Leave the host as new ones are, with no package lists. Its one repository has the package, or nothing."""
    host.write("/srv/apt/Packages", "")
    if is_on_offer:
        host.run(f"dpkg-repack {package} && {INDEX}", cwd="/srv/apt")
    host.run(f"dpkg --force-depends --purge {package}; rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/*")
    host.write("/etc/apt/sources.list", "deb [trusted=yes] file:/srv/apt ./\n")


def have_the_job(hosts):
    return ["-name=backup" in crontab(host) for host in hosts]


def failed(done):
    return re.findall(r"^(\w+) +: ok=.* failed=[1-9]", done.stdout, re.M)


def test_a_rollout_serves_a_whole_batch_in_which_one_host_must_fetch_its_package_lists(hosts, playbooks):
    take_away(hosts[1], "cron", is_on_offer=True)
    done = playbooks.run("rollout", cronlock_jobs=[BACKUP], cronlock_canary=3, check=False)
    assert (have_the_job(hosts), done.returncode) == ([True, True, True], 0)
    assert "No package matching 'cron'" in done.words


def test_a_users_strict_play_serves_every_host_when_one_falls_back_to_pip(lab, hosts, store, playbooks):
    take_away(hosts[1], "python3-redis", is_on_offer=False)
    wheel_of_installed_redis(lab.shared)
    play = {"hosts": "all", "gather_facts": False, "any_errors_fatal": True, "roles": ["ops.cronlock.cronlock"]}
    done = playbooks.run([play], **FLEET, check=False)
    assert (have_the_job(hosts), done.returncode) == ([True, True, True], 0)
    assert hosts[1].read("/usr/local/bin/cronlock").startswith("#!/usr/local/lib/cronlock/venv/bin/python3")
    assert "No package matching 'python3-redis'" in done.words


def test_an_unknown_distribution_falls_back_to_pip_too(lab, hosts, store, playbooks):
    hosts[1].start_cron()
    hosts[1].run(["rm", "-r", SYSTEM_REDIS_PY])
    for path in ("/etc/os-release", "/usr/lib/os-release"):
        hosts[1].write(path, 'NAME="Void"\nID=void\n')
    hosts[1].run("rm -f /etc/debian_version /etc/lsb-release /usr/bin/lsb_release")
    wheel_of_installed_redis(lab.shared)
    done = playbooks.run("rollout", **FLEET, cronlock_canary=3, check=False)
    assert (have_the_job(hosts), done.returncode) == ([True, True, True], 0)
    assert "The role installs packages on the Debian and Red Hat families" in done.words


def test_a_rollout_stops_at_a_host_whose_second_try_fails(hosts, playbooks):
    take_away(hosts[1], "cron", is_on_offer=False)
    done = playbooks.run("rollout", cronlock_jobs=[BACKUP], check=False)
    assert done.returncode and failed(done) == ["web2"] and "No package matching 'cron'" in done.words
    assert "-name=backup" in crontab(hosts[0]) and crontab(hosts[2]) == ""
