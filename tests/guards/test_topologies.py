"""Sentinel, Cluster, TLS and ACL users."""

import re

import pytest

from lab.redis_servers import Cluster, RedisServer, SentinelGroup
from lab.waiting import wait_for
from support import ROOT
from support.guards import free_port

pytestmark = pytest.mark.redis
YEARLY = "--schedule=0 0 1 1 *"


def by_sentinel(group):
    addresses = ",".join(f"{host}:{port}" for host, port in [("127.0.0.1", free_port()), *group.addresses])
    return {"use_sentinel": "yes", "sentinel_host": addresses, "sentinel_master": group.name}


def by_tls(files):
    return {"tls": "yes", "tls_ca": files.ca, "tls_cert": files.client_cert, "tls_key": files.client_key}


def assert_held_then_released(cronlock, run, server_of, key):
    done = cronlock.run("echo", "overlap")
    assert (done.returncode, done.stdout) == (200, "")
    assert (run.finish(), run.errors) == (6, "")
    assert not server_of().client.exists(key)
    assert cronlock.run(YEARLY, "true").returncode == 200


@pytest.mark.parametrize("failure", ["clean", "killed", "killed with a lagging replica"])
def test_a_sentinel_failover_in_mid_job(cronlock_for, prefix, failure):
    with SentinelGroup(password="data pw", sentinel_password="sentinel pw") as group:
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
        owner.kill()
        wait_for(lambda: cluster.node_of(key) is not owner, "a failover", timeout=60)
        assert_held_then_released(cronlock_for(port=cluster.node_of(key).port), run, lambda: cluster.node_of(key), key)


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
