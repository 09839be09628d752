"""A task that is killed, or runs out of disk, leaves each crontab old or new, and the next run finishes the work."""

import random
import re
import shlex

import pytest

from support.modules import MODULE_ENV, PYTHON, crontab, launch, module_command, module_input

pytestmark = pytest.mark.hosts
# Each comes as often in every run. wait4 does not: a wait with a timeout polls.
WRITING_CALLS = "write,rename,unlink,mkdir,fsync,utimensat,fchmod,fchown,vfork,clone"


def jobs(version):
    places = [
        {"user": "root"},
        {"user": "alice"},
        {"user": "bob", "cron_file": "one"},
        {"user": "root", "cron_file": "two"},
    ]
    listed = [
        {"name": f"job{number}", "job": f"echo {version} {'x' * 300}", **places[number % 4]} for number in range(80)
    ]
    return [*listed, {"name": "mover", "job": "true", "user": "root", "cron_file": ("one", "two")[version]}]


def tables(host):
    return [crontab(host), crontab(host, "alice"), host.read("/etc/cron.d/one"), host.read("/etc/cron.d/two")]


@pytest.fixture
def versions(host, modules):
    """The tables after the new and the old list. The host is left with the old."""
    found = []
    for version in (1, 0):
        modules.cron_guarded(jobs=jobs(version))
        found.append(tables(host))
    return found


def assert_whole_and_then_repaired(host, modules, versions):
    host.run("flock /run/ops-cronlock.lock true")
    left = tables(host)
    assert all(text in choices for text, *choices in zip(left, *versions, strict=True))
    assert "".join(left).count("#Ansible: mover") <= 1
    assert [name for name in host.run("ls /etc/cron.d").stdout.split() if name not in ("one", "two")] == []
    [job, *_] = modules.cron_guarded(jobs=jobs(1))["jobs"]
    assert tables(host) == versions[0] and launch(host, job).stdout.startswith("1 x")
    return left


def test_killed_at_any_write(host, modules, versions):
    host.run("cp -a /var/spool/cron/crontabs /etc/cron.d /srv/")

    def run_traced(*options):
        """The module starts the runtime, which does the writing, by the name that it was itself started by."""
        host.run("cp -a /srv/crontabs /var/spool/cron/; cp -a /srv/cron.d /etc/")
        host.run("find /usr/local/lib/cronlock -name 's*.py' -delete")
        strace = shlex.join(["strace", "-o", "/tmp/calls", "-e", f"trace={WRITING_CALLS}", *options, PYTHON])
        host.write("/srv/traced", f'#!/bin/sh\nexec {strace} "$@"\n', 0o755)
        argv = ["bash", "-c", 'exec -a /srv/traced "$@"', "-", *module_command("cron_guarded")]
        return host.run(argv, input=module_input({"jobs": jobs(1)}), env=MODULE_ENV, check=False).stdout

    run_traced()
    calls = re.findall(r"^(\w+)\(", host.read("/tmp/calls"), re.M)
    points = [(call, calls[: index + 1].count(call)) for index, call in enumerate(calls)]
    seen = set()
    for call, nth in random.Random(3).sample(points[:-45], 5) + points[-45:-1:3]:
        assert "ended with exit code -9" in run_traced("-e", f"inject={call}:signal=KILL:when={nth}")
        seen.add(tuple(assert_whole_and_then_repaired(host, modules, versions)))
    assert len(seen) >= 4


@pytest.mark.parametrize("folder", ["/etc/cron.d", "/var/spool/cron/crontabs", "/usr/local/lib/cronlock"])
@pytest.mark.parametrize("spare_kb", [0, 4])
def test_a_full_disk(host, modules, versions, folder, spare_kb):
    host.run(f"cp -a {folder} /srv/kept; mount -t tmpfs -o size=8m none {folder}; cp -a /srv/kept/. {folder}")
    host.run(f"find {folder} -name 's*.py' -delete")
    host.run(f"cat /dev/zero >{folder}/.fill; truncate -s -{spare_kb}K {folder}/.fill")
    assert re.search("No space left|disk full", modules.refusal("cron_guarded", jobs=jobs(1)))
    host.run(f"rm {folder}/.fill")
    assert assert_whole_and_then_repaired(host, modules, versions) == versions[1]
