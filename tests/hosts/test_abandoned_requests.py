"""The kernel goes on sending what a closed socket holds, so a request could reach Redis after its launch has ended."""

import signal

import pytest

from lab.waiting import wait_for

pytestmark = pytest.mark.hosts
YEARLY = ["cronlock", "--key=job", "--schedule=0 0 1 1 *", "--max-skew=0", "--reconnect-attempts=0"]
# Small packets pass, so a connection opens, and then its request goes unanswered.
DROP_REQUESTS = "table ip lab { chain in { type filter hook input priority 0; tcp dport 6379 ip length > 300 drop; }; }"


@pytest.mark.parametrize("ending", ["gives up", "is killed"])
def test_a_request_that_is_unsent_when_its_launch_ends_takes_neither_lock_nor_tick(fleet_host, modules, store, ending):
    def unsent_bytes():
        """For each connection."""
        return [int(line.split()[2]) for line in fleet_host.run("ss -Htn dport = 6379").stdout.splitlines()]

    modules.cronlock_guards()
    fleet_host.run("cronlock true")  # Waits until Redis is past its start.
    store.run(["nft", DROP_REQUESTS])
    if ending == "gives up":
        assert fleet_host.run([*YEARLY, "--redis-timeout=1", "true"], check=False).returncode == 201
    else:
        guard = fleet_host.spawn([*YEARLY, "true"])
        wait_for(lambda: any(size > 1000 for size in unsent_bytes()), "the request to be under way")
        guard.send_signal(signal.SIGKILL)
        guard.wait()
    store.unblock()
    wait_for(lambda: not any(unsent_bytes()), "the kernel to be done with the connection")
    assert fleet_host.run([*YEARLY, "echo", "ran"], check=False).stdout == "ran\n"
