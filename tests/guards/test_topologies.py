"""Sentinel, Cluster, TLS and ACL users."""

import re

import pytest

from lab.redis_servers import Cluster, RedisServer, SentinelGroup
from lab.waiting import wait_for
from support import ROOT
from support.guards import free_port, is_alive

pytestmark = pytest.mark.redis
YEARLY = "--schedule=0 0 1 1 *"


def by_sentinel(group):
    addresses = ",".join(f"{host}:{port}" for host, port in [("127.0.0.1", free_port()), *group.addresses])
    return {"use_sentinel": "yes", "sentinel_host": addresses, "sentinel_master": group.name}


def by_tls(files):
    return {"tls": "yes", "tls_ca": files.ca, "tls_cert": files.client_cert, "tls_key": files.client_key}


def assert_held_then_released(cronlock, run, server_of, key):
    done = cronlock.run("echo", "overlap")
    # The holder comes first: its errors tell whether it gave up in time, or had its lock taken.
    assert (run.finish(), run.errors) == (6, "")
    assert (done.returncode, done.stdout) == (200, "")
    assert not server_of().client.exists(key)
    assert cronlock.run(YEARLY, "true").returncode == 200


def wait_for_renewals(server, count):
    def scripts_run():
        return server.client.info("commandstats")["cmdstat_eval"]["calls"]

    wanted = scripts_run() + count
    wait_for(lambda: scripts_run() >= wanted, f"{count} renewals")


@pytest.mark.parametrize("failure", ["clean", "killed", "killed with a lagging replica"])
def test_a_sentinel_failover_in_mid_job(cronlock_for, prefix, failure):
    # A holder whose replica lags has down-after and 5 s. With less, one slow renewal makes it stop its job.
    with SentinelGroup(password="data pw", sentinel_password="sentinel pw", down_after_ms=4000) as group:
        cronlock = cronlock_for(**by_sentinel(group), auth="data pw", sentinel_auth="sentinel pw")
        old, replica = group.master(), group.replica()
        if "lagging" in failure:
            cronlock.run("--key=settle", "true")
            replica.client.config_set("masterauth", "wrong")
            old.client.execute_command("CLIENT", "KILL", "TYPE", "replica")
        run = cronlock.start(YEARLY, exit_code=6)
        assert replica.client.exists(f"{prefix}job") == ("lagging" not in failure)
        if failure == "clean":
            group.failover()
        else:
            old.kill()
            group.wait_for_failover(old)
        assert_held_then_released(cronlock, run, group.master, f"{prefix}job")


def test_sentinel_with_tls_and_a_replica_that_must_confirm(cronlock_for):
    with SentinelGroup(tls=True, sentinel_password="pw") as group:
        cronlock = cronlock_for(**by_sentinel(group), **by_tls(group.tls), sentinel_auth="pw", min_replicas=1)
        assert cronlock.run("--check").returncode == 0
        assert "CRONLOCK_SENTINEL_AUTH" in cronlock.run("--check", sentinel_auth="wrong").stderr
        assert "knows no master 'other'" in cronlock.run("--check", sentinel_master="other").stderr
        group.replica().freeze()
        assert "0 replicas confirmed" in cronlock.run("--check").stderr


def listing(*sentinels, names=("127.0.0.1",)):
    return ",".join(f"{name}:{sentinel.port}" for sentinel in sentinels for name in names)


def test_one_silent_sentinel_costs_no_lease_and_two_are_no_majority(cronlock_for, prefix):
    with SentinelGroup() as group:
        first, second, third = group.sentinels
        master = group.master().client
        cronlock = cronlock_for(**by_sentinel(group), reconnect_attempts=0)
        run = cronlock.start(sentinel_host=listing(first), lease=6, exit_code=6)
        first.freeze()
        frozen_at = master.time()[0]
        state = f"{prefix}{{{prefix}job}}:state"
        wait_for(lambda: int(master.hget(state, "expires_at")) > (frozen_at + 13) * 1000, "a lease's worth of renewals")
        assert (run.finish(), run.errors) == (6, "")
        assert f"127.0.0.1:{first.port}: no answer" in cronlock.run("--check").stdout

        second.kill()
        alone = {"sentinel_host": listing(third, names=("127.0.0.1", "localhost", "127.1"))}
        done = cronlock.run("echo", "ran", **alone)
        assert (done.returncode, done.stdout) == (201, "")
        assert "no majority of the 3 sentinels" in done.stderr and "SENTINEL RESET" in done.stderr
        assert cronlock.run("echo", "ran", sentinel_majority="no", **alone).stdout == "ran\n"
        assert "both sides" in cronlock.run("--check", sentinel_majority="no", **alone).stdout


def test_sentinels_that_tell_only_the_master_are_counted_from_the_list(cronlock_for):
    with SentinelGroup() as group:
        first, second, third = group.sentinels
        for sentinel in group.sentinels:
            sentinel.client.execute_command("ACL", "SETUSER", "guard", "on", ">pw", "+sentinel|get-master-addr-by-name")
        cronlock = cronlock_for(**by_sentinel(group), sentinel_user="guard", sentinel_auth="pw", reconnect_attempts=0)
        assert "grant +sentinel|master +sentinel|sentinels" in cronlock.run("--check").stdout
        assert cronlock.run("echo", "ran", sentinel_host=listing(first)).stdout == "ran\n"
        third.kill()
        assert cronlock.run("echo", "ran", sentinel_host=listing(third, first, second)).stdout == "ran\n"
        second.kill()
        hosts = f"{listing(first, names=('127.0.0.1', '127.1', '127.0.1'))},{listing(second, third)}"
        assert "no majority of the 3 sentinels" in cronlock.run("true", sentinel_host=hosts).stderr


@pytest.mark.parametrize(("quorum", "exit_code"), [(1, 0), (2, 201)])
def test_a_sentinel_that_knows_no_others_is_enough_only_with_a_quorum_of_one(cronlock_for, server, quorum, exit_code):
    with RedisServer("--sentinel", "monitor", "mymaster", "127.0.0.1", server.port, quorum, "--sentinel") as sentinel:
        hosts = f"{listing(sentinel)},127.0.0.1:{free_port()},127.0.0.1:{free_port()}"
        done = cronlock_for(use_sentinel="yes", sentinel_host=hosts, reconnect_attempts=0).run("true")
    assert done.returncode == exit_code


def test_a_lease_that_the_replica_lacks_outlasts_a_silent_master_that_keeps_its_place(cronlock_for):
    # The first renewal gives up after 3.5 s. Until then the holder has three quarters of down-after and 5 s.
    with SentinelGroup(down_after_ms=4000) as group:
        master = group.master()
        group.replica().kill()
        run = cronlock_for(**by_sentinel(group)).start(exit_code=6)
        master.freeze()
        witness = group.sentinels[0].client
        wait_for(lambda: witness.sentinel_master(group.name)["last-ok-ping-reply"] > 9000, "a long silence")
        assert is_alive(run.job)
        master.thaw()
        assert (run.finish(), run.errors) == (6, "")


@pytest.fixture(scope="module")
def cluster():
    with Cluster(password="pw") as cluster:
        yield cluster


def test_a_cluster_is_found_from_any_node_for_any_key(cronlock_for, cluster, prefix):
    keys = ["plain", "a{b", "a{b}c", "a}b", "a{}b", "{}", "x y"]
    for number, key in enumerate(keys):
        cronlock = cronlock_for(port=cluster.nodes[number % 3].port, auth="pw", key=key, grace=40)
        done = cronlock.run("echo", "ran")
        assert (done.stdout, done.stderr, cronlock.run("true").returncode) == ("ran\n", "", 200)
        assert cluster.node_of(prefix + key).client.exists(prefix + key)
    assert [line.split("  ")[0] for line in cronlock.run("--status").stdout.splitlines()[1:]] == sorted(keys)


def test_a_slot_move_in_mid_job(cronlock_for, cluster, prefix):
    cronlock, key = cronlock_for(port=cluster.nodes[0].port, auth="pw"), f"{prefix}job"
    run = cronlock.start(YEARLY, exit_code=6)
    cluster.begin_move(key)
    assert cronlock.run("echo", "overlap").returncode == 200
    target = cluster.finish_move(key).client
    target.expire(key, 100)
    wait_for(lambda: target.ttl(key) > 100, "a renewal on the new node")
    assert_held_then_released(cronlock, run, lambda: cluster.node_of(key), key)


def test_the_only_named_node_of_a_cluster_dies_in_mid_job(cronlock_for, prefix):
    with Cluster(replicas=1) as cluster:
        key = f"{prefix}job"
        owner = cluster.node_of(key)
        run = cronlock_for(port=owner.port).start(YEARLY, exit_code=6)
        # A holder outlasts a failover only once its replica has confirmed a grant, which a busy one may do late.
        wait_for_renewals(owner, 3)
        owner.kill()
        wait_for(lambda: cluster.node_of(key) is not owner, "a failover", timeout=60)
        assert_held_then_released(cronlock_for(port=cluster.node_of(key).port), run, lambda: cluster.node_of(key), key)


def test_a_slow_grant_that_no_replica_has_is_asked_for_again(cronlock_for, prefix):
    with Cluster(replicas=1) as cluster:
        owner = cluster.node_of(f"{prefix}job")
        cronlock = cronlock_for(port=owner.port)
        cronlock.run("true")
        [replica] = [node for node in cluster.nodes if node.is_replica_of(owner)]
        replica.freeze()
        owner.client.execute_command("CLIENT", "PAUSE", 4500, "WRITE")
        done = cronlock.run("sh", "-c", "sleep 1; echo ran")
        assert (done.stdout, done.stderr) == ("ran\n", "")


def test_tls_needs_the_right_ca_and_a_client_certificate(cronlock_for):
    with RedisServer(tls=True) as server, RedisServer(tls=True) as other:
        cronlock = cronlock_for(port=server.port, reconnect_attempts=0, **by_tls(server.tls))
        assert cronlock.run("echo", "ran").stdout == "ran\n"
        for wrong in ({"tls_ca": other.tls.ca}, {"tls_cert": "", "tls_key": ""}, {"host": "127.1"}):
            done = cronlock.run("echo", "ran", **wrong)
            assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (201, "", 1)
        assert cronlock.run("echo", "ran", host="127.1", tls_check_hostname="no").stdout == "ran\n"


def documented_acl():
    [rules] = re.findall(r"^ACL SETUSER cronlock on >\S+ (.*)$", (ROOT / "docs/redis.md").read_text(), re.M)
    return rules.split()


def test_the_documented_acl_is_enough(cronlock, redis, prefix):
    redis.execute_command("ACL", "SETUSER", prefix, "on", ">pw", *documented_acl())
    cronlock.env.update(CRONLOCK_USER=prefix, CRONLOCK_AUTH="pw")
    assert "INFO" not in cronlock.run("--check").stdout
    run = cronlock.start(YEARLY, grace=40)
    assert cronlock.run("true").returncode == 200
    assert cronlock.run("--reset").returncode == 200
    assert run.wait() == 143
    assert "free" in cronlock.run("--status", "job").stdout
    assert "0 replicas confirmed" in cronlock.run("true", min_replicas=1, reconnect_attempts=0).stderr
    denied = {entry["object"] for entry in redis.acl_log(128) if entry["username"] == prefix}
    assert not {name for name in denied if not name.startswith("client")}


def test_nothing_in_the_documented_acl_is_spare(cronlock, redis, prefix):
    for rule in documented_acl():
        redis.execute_command("ACL", "SETUSER", prefix, "reset", "on", ">pw", *set(documented_acl()) - {rule})
        done = cronlock.run("--check", user=prefix, auth="pw", min_replicas=int(rule == "+wait"), reconnect_attempts=0)
        assert done.returncode == 201 or "grant +info" in done.stdout, rule
        assert "0 replicas" not in done.stderr
