"""A group of solo jobs whose members belong to different users."""

import pytest

from lab.waiting import wait_for
from support.release import clock_at
from support.times import NOON

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
SOLO = "/usr/local/bin/solo -lock-group=db -group-port=20000"


def test_members_take_turns_across_users_and_a_skip_names_the_holder_not_another_waiter(host, modules):
    def member(name, port, user):
        job = f"touch /tmp/{name}; until [ -e /tmp/end-{name} ]; do sleep 0.05; done"
        return host.spawn(f"exec {SOLO} -lock={port} -name={name} sh -c '{job}'", user=user)

    def wait_for_start(name):
        wait_for(host.path(f"/tmp/{name}").exists, f"{name} to start")

    def waiters():
        return host.run("pgrep -xf 'sleep 2147483647'", check=False).stdout.split()

    modules.cronlock_guards()
    first = member("first", 20001, "bob")
    wait_for_start("first")
    # The waiter is older than the next holder, and is frozen so that it loses the race for the lock.
    waiter = member("waiter", 20002, "alice")
    wait_for(waiters, "a member to wait")
    [frozen] = host.run("pgrep -u alice -x solo").stdout.split()
    host.run(f"kill -STOP {frozen}; touch /tmp/end-first")
    assert first.wait(30) == 0
    dump = member("dump", 20003, "alice")
    wait_for_start("dump")
    host.run(f"kill -CONT {frozen}")

    late = {name: str(value) for name, value in clock_at(NOON + 56).items()}
    vacuum = f"{SOLO} -lock=20004 -name=vacuum '-schedule=* * * * *' echo ran"
    assert "a job of the user with uid 42000" in host.run(vacuum, user="bob", env=late, check=False).stderr
    skipped = host.run(vacuum, user="alice", env=late, check=False)
    assert (skipped.returncode, skipped.stdout) == (98, "") and "'db' is held by job 'dump'" in skipped.stderr
    assert not host.path("/tmp/waiter").exists()
    host.run("touch /tmp/end-dump /tmp/end-waiter")
    assert [dump.wait(30), waiter.wait(30)] == [0, 0]
