"""The network splits, and leaves the holder of a lock on the small side with the master."""

import signal
import subprocess

import pytest

from lab.waiting import wait_for
from support.modules import Modules

pytestmark = pytest.mark.hosts
CRONLOCK = ["/usr/local/bin/cronlock", "--grace=-1"]
LOCK = "cronlock.job"
NOT_RUN, ERROR, OVERLAP = 200, 201, 99
SHORT_LEASE = 6
WITNESS = "/shared/running"  # One file on both hosts, which a running job keeps locked.


def ask(host, port, *command):
    return host.run(["redis-cli", "-p", str(port), *map(str, command)], check=False).stdout


class Split:
    """`near` has the master and the holder, and `far` the replica and the majority. Both servers are on port 6379."""

    def __init__(self, lab):
        self.near = lab.add_host("near")
        self.far = lab.add_host("far")
        self.flags = {}
        for host in (self.near, self.far):
            Modules(host).cronlock_guards()

    def hold(self, *flags):
        job = ["flock", WITNESS, "sh", "-c", "echo started; exec sleep 600"]
        argv = [*CRONLOCK, *self.flags[self.near], "--key=job", *flags, *job]
        holder = self.near.spawn(argv, stdout=subprocess.PIPE)
        with holder.stdout:
            assert holder.stdout.readline() == b"started\n"
        return holder

    def launch(self, host, key="job"):
        job = ["flock", "--nonblock", f"--conflict-exit-code={OVERLAP}", WITNESS, "true"]
        return host.run([*CRONLOCK, *self.flags[host], f"--key={key}", "--reconnect-attempts=0", *job], check=False)

    def wait_for_replica(self):
        wait_for(lambda: "master_link_status:up" in ask(self.far, 6379, "info", "replication"), "the replica to sync")

    def stop_replication(self):
        ask(self.far, 6379, "config", "set", "masterauth", "wrong")
        ask(self.near, 6379, "client", "kill", "type", "replica")

    def cut(self):
        self.near.block(self.far)
        self.far.block(self.near)

    def assert_the_far_side_takes_over_alone(self, holder):
        def outcome():
            done = self.launch(self.far)
            return done.returncode not in (NOT_RUN, ERROR) and done

        assert wait_for(outcome, "a run on the far side", timeout=90).returncode == 0
        assert holder.poll() in (None, 128 + signal.SIGTERM)  # It may still be trying to release its lock.


@pytest.fixture
def sentinels(lab):
    split = Split(lab)
    near, far = split.near, split.far
    near.start_redis()
    far.start_redis("--replicaof", near.address, 6379)
    split.wait_for_replica()
    places = [(near, 26379), (far, 26380), (far, 26381)]
    for host, port in places:
        settings = [
            ("myid", f"{port:040}"),
            ("monitor", "mymaster", near.address, 6379, 2),
            ("down-after-milliseconds", "mymaster", 3000),
            ("failover-timeout", "mymaster", 3000),
            ("known-replica", "mymaster", far.address, 6379),
            *(("known-sentinel", "mymaster", each.address, at, f"{at:040}") for each, at in places if at != port),
        ]
        host.start_redis(*(word for setting in settings for word in ("--sentinel", *setting)), port=port, sentinel=True)
    for port in (26380, 26381):
        wait_for(lambda port=port: "master-link-status\nok" in ask(far, port, "sentinel", "replicas", "mymaster"), "ok")
    split.flags[near] = ["--use-sentinel", "--sentinel-host=near"]
    split.flags[far] = ["--use-sentinel", "--sentinel-host=far:26380"]
    return split


@pytest.fixture
def cluster(lab):
    split = Split(lab)
    near, far = split.near, split.far
    places = [(near, 6379), (far, 6380), (far, 6381), (far, 6379)]
    for host, port in places:
        host.start_redis("--cluster-enabled", "yes", "--cluster-node-timeout", 3000, port=port)
    for epoch, (host, port) in enumerate(places, 1):
        ask(host, port, "cluster", "set-config-epoch", epoch)
    # A slot each gives the far primaries a vote, and leaves the lock's slot on the near one.
    ask(far, 6380, "cluster", "addslots", 0)
    ask(far, 6381, "cluster", "addslots", 1)
    ask(near, 6379, "cluster", "addslots", *range(2, 16384))
    for _, port in places[1:]:
        ask(far, port, "cluster", "meet", near.address, 6379)
    primary = ask(near, 6379, "cluster", "myid").strip()
    wait_for(lambda: "OK" in ask(far, 6379, "cluster", "replicate", primary), "the replica to meet its primary")
    split.wait_for_replica()

    def is_formed(host, port):
        return "state:ok" in ask(host, port, "cluster", "info") and "slave" in ask(host, port, "cluster", "nodes")

    wait_for(lambda: all(is_formed(*place) for place in places), "the cluster to form")
    wait_for(lambda: far.address in ask(near, 6379, "cluster", "slots").split("16383")[1], "the replica to be listed")
    split.flags[near] = ["--host=near"]
    split.flags[far] = ["--host=far:6380"]
    return split


@pytest.mark.parametrize("listed", ["near,localhost", "near,far:26380,far:26381"])
def test_the_small_side_of_the_sentinels_stops_first_and_starts_nothing(sentinels, listed):
    sentinels.flags[sentinels.near].append(f"--sentinel-host={listed}")
    holder = sentinels.hold(f"--lease={SHORT_LEASE}")
    sentinels.cut()
    done = sentinels.launch(sentinels.near, key="another")
    assert done.returncode == ERROR and "no majority of the 3 sentinels" in done.stderr
    assert ask(sentinels.near, 6379, "keys", "*another*").strip() == ""
    sentinels.assert_the_far_side_takes_over_alone(holder)


@pytest.mark.parametrize("topology", ["sentinels", "cluster"])
def test_a_lock_that_never_reached_the_replica_ends_first_even_with_the_default_lease(request, topology):
    split = request.getfixturevalue(topology)
    split.stop_replication()
    holder = split.hold()
    assert ask(split.far, 6379, "dbsize").strip() == "0"
    split.cut()
    split.assert_the_far_side_takes_over_alone(holder)


def test_renewals_that_the_replica_missed_do_not_count_in_a_split(sentinels):
    holder = sentinels.hold("--lease=30")
    sentinels.stop_replication()
    wait_for(lambda: int(ask(sentinels.far, 6379, "ttl", LOCK)) < 13, "the replica's copy to age")
    assert holder.poll() is None
    sentinels.cut()
    sentinels.assert_the_far_side_takes_over_alone(holder)
