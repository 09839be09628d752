"""The Redis of a campaign: one server, Sentinel or a Cluster, as the docs advise, or one with snapshots alone."""

import os
from itertools import combinations

from redis import RedisError, UnixDomainSocketConnection

from chaos.clocks import FakedClock
from lab.waiting import wait_for

DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-min-size", "4mb")
PORT, SENTINEL_PORT, GROUP = 6379, 26379, "main"
FOLDER = f"/run/redis-{PORT}"
LONGEST_FAILOVER = 120
LONGEST_ANSWER = 10
BALLAST_KEYS, BALLAST_DATABASE = 500, 1
WRITE_BALLAST = "redis.call('SELECT', ARGV[1]) for key = 1, ARGV[2] do redis.call('SET', key, ARGV[3]) end return 1"


def ask(host, *command, port=PORT):
    """The reply, or '' for an error. The socket file is cheaper than redis-cli, and no partition covers it."""
    path = str(host.path(_socket_file(port)))
    connection = UnixDomainSocketConnection(path, socket_timeout=LONGEST_ANSWER, decode_responses=True, protocol=2)
    try:
        connection.send_command(*command)
        return connection.read_response() or ""
    except RedisError:
        return ""
    finally:
        connection.disconnect()


def _socket_file(port):
    return f"/run/redis-{port}.sock"


def _start(host, *arguments, port=PORT, **options):
    return host.start_redis("--unixsocket", _socket_file(port), *arguments, port=port, **options)


class Store:
    """`servers` are those that hold the jobs' keys, each under its host. `hosts` may have more."""

    arguments = DURABLE
    environment = None
    is_append_only = True
    keeps_proof = False  # Through a fault that loses no data.

    def pids(self):
        return [server.pid for server in self.servers.values()]

    def restart(self, host, *arguments):
        self.servers[host].kill()
        self.servers[host] = _start(host, *self.arguments, *arguments, env=self.environment)


class Standalone(Store):
    """It has a clock that can step, and a disk that is small enough to fill."""

    keeps_proof = True

    def __init__(self, lab):
        host = lab.add_host("redis1")
        host.run(f"mkdir {FOLDER} && mount -t tmpfs -o size=32m disk {FOLDER}")
        self.clock = FakedClock(lab.shared, "redis")
        # With libc ahead of it, jemalloc stays idle. It would ask for the time while libfaketime is starting.
        self.environment = self.clock.environment(also_preloaded="libc.so.6")
        self.hosts = [host]
        self.servers = {host: _start(host, *self.arguments, env=self.environment)}
        self.settings = {"host": host.address}

    def master(self):
        return self.hosts[0]

    def restart_empty(self):
        self.master().run(f"rm -r {FOLDER}/*")
        self.restart(self.master())

    def restart_slowly(self, seconds):
        """It answers LOADING for that long, if the ballast has been saved."""
        microseconds_a_key = int(seconds * 1e6 / BALLAST_KEYS)
        often = ("--loading-process-events-interval-bytes", 1024)
        self.restart(self.master(), "--key-load-delay", microseconds_a_key, *often)
        return "\nloading:1" in wait_for(lambda: ask(self.master(), "info", "persistence"), "Redis to load")

    def add_ballast(self):
        ask(self.master(), "eval", WRITE_BALLAST, 0, BALLAST_DATABASE, BALLAST_KEYS, os.urandom(128).hex())

    def drop_ballast(self):
        ask(self.master(), "config", "set", "key-load-delay", 0)
        ask(self.master(), "eval", "redis.call('SELECT', ARGV[1]) redis.call('FLUSHDB')", 0, BALLAST_DATABASE)

    def save(self):
        """Redis answers while it loads keys, but hardly while it replays commands."""
        wait_for(lambda: ask(self.master(), "bgrewriteaof"), "a rewrite to begin")
        wait_for(lambda: "aof_rewrite_in_progress:0" in ask(self.master(), "info", "persistence"), "the rewrite")

    def wait_until_replaced(self, old):
        """Nothing replaces a lone server."""

    def wait_until_serving(self):
        wait_for(lambda: ask(self.master(), "ping") == "PONG", "Redis to answer", LONGEST_FAILOVER)

    wait_until_whole = wait_until_serving


class Snapshots(Standalone):
    arguments = ("--appendonly", "no")
    is_append_only = False

    def save(self):
        wait_for(lambda: ask(self.master(), "save"), "a snapshot")


class Replicated(Store):
    """A master and two replicas. Subclasses say whom the voters on some hosts take for the master."""

    def master(self):
        return wait_for(lambda: self._named_by(self.hosts), "the voters to agree", LONGEST_FAILOVER)

    def wait_until_replaced(self, old):
        others = [host for host in self.hosts if host is not old]

        def is_replaced():
            new = self._named_by(others)
            return new in others and self._replicas_of(new)

        wait_for(is_replaced, "a failover", LONGEST_FAILOVER)

    def wait_until_serving(self):
        wait_for(lambda: self._replicas_of(self.master()), "a master with a replica", LONGEST_FAILOVER)

    def wait_until_whole(self):
        wait_for(lambda: self._replicas_of(self.master()) == 2, "both replicas", LONGEST_FAILOVER)

    def _replicas_of(self, host):
        info = ask(host, "info", "replication")
        return info.count("state=online") if "role:master" in info else 0

    def _agreed(self, addresses):
        named = set(addresses)
        return next((host for host in self.servers if named == {host.address}), None)


class Sentinel(Replicated):
    def __init__(self, lab):
        first, *others = self.hosts = [lab.add_host(f"redis{number}") for number in (1, 2, 3)]
        self.servers = {first: _start(first, *DURABLE)}
        self.servers |= {host: _start(host, *DURABLE, "--replicaof", first.address, PORT) for host in others}
        wait_for(lambda: self._replicas_of(first) == 2, "the replicas to sync")
        for host in self.hosts:
            _start(host, *self._sentinel_arguments(host), port=SENTINEL_PORT, sentinel=True)
        addresses = [host.address for host in self.hosts]
        self.settings = {"use_sentinel": True, "sentinel_host": addresses, "sentinel_master": GROUP, "min_replicas": 1}

    def bring_back(self, old):
        self.restart(old, "--replicaof", self.master().address, PORT)

    def hand_over(self, old):
        wait_for(lambda: ask(old, "sentinel", "failover", GROUP, port=SENTINEL_PORT), "Sentinel to agree")

    def wait_until_whole(self):
        # Sentinel itself would take some 10 s to call a deposed master to order.
        master = self.master()
        for host in self.hosts:
            if host is not master:
                ask(host, "replicaof", master.address, PORT)
        super().wait_until_whole()

    def _named_by(self, hosts):
        answers = [ask(host, "sentinel", "get-master-addr-by-name", GROUP, port=SENTINEL_PORT) for host in hosts]
        return all(answers) and self._agreed(address for address, _ in answers)

    def _sentinel_arguments(self, host):
        master, *replicas = self.hosts
        ids = {each: f"{number:040}" for number, each in enumerate(self.hosts, 1)}
        settings = [
            ("myid", ids[host]),
            ("monitor", GROUP, master.address, PORT, 2),
            ("down-after-milliseconds", GROUP, 2000),
            ("failover-timeout", GROUP, 3000),
            *(("known-replica", GROUP, each.address, PORT) for each in replicas),
            *(("known-sentinel", GROUP, each.address, SENTINEL_PORT, ids[each]) for each in ids if each is not host),
        ]
        return [word for setting in settings for word in ("--sentinel", *setting)]


class Cluster(Replicated):
    """One shard has all the jobs' keys. Two more primaries, on a host of their own, have a slot each and so a vote."""

    arguments = (
        *DURABLE,
        *("--cluster-enabled", "yes", "--cluster-node-timeout", 2000),
        *("--cluster-allow-replica-migration", "no", "--cluster-replica-validity-factor", 0),
    )
    VOTERS_PORTS = (6380, 6381)
    LAST_SLOT = 16383

    def __init__(self, lab):
        first, *replicas, self._voters = self.hosts = [lab.add_host(f"redis{number}") for number in (1, 2, 3, 4)]
        self.servers = {host: _start(host, *self.arguments) for host in (first, *replicas)}
        for slot, port in enumerate(self.VOTERS_PORTS):
            _start(self._voters, *self.arguments, port=port)
            ask(self._voters, "cluster", "addslots", slot, port=port)
        ask(first, "cluster", "addslots", *range(len(self.VOTERS_PORTS), self.LAST_SLOT + 1))
        nodes = self._nodes_on(self.hosts)
        for epoch, (host, port) in enumerate(nodes, 1):
            ask(host, "cluster", "set-config-epoch", epoch, port=port)
        for (host, port), (other, others_port) in combinations(nodes, 2):
            ask(host, "cluster", "meet", other.address, others_port, port=port)
        primary = ask(first, "cluster", "myid")
        for host in replicas:
            wait_for(lambda host=host: ask(host, "cluster", "replicate", primary), "a replica to meet its primary")
        self.wait_until_whole()
        self.settings = {"host": [host.address for host in self.servers], "min_replicas": 1}

    def bring_back(self, old):
        self.restart(old)

    def hand_over(self, old):
        heir = next(host for host in self.servers if host is not old)
        wait_for(lambda: ask(heir, "cluster", "failover"), "a replica to agree")

    def _nodes_on(self, hosts):
        return [(host, port) for host in hosts for port in (self.VOTERS_PORTS if host is self._voters else [PORT])]

    def _named_by(self, hosts):
        nodes = self._nodes_on(hosts)
        if not all("cluster_state:ok" in ask(host, "cluster", "info", port=port) for host, port in nodes):
            return None
        shards = [shard for host, port in nodes for shard in ask(host, "cluster", "slots", port=port)]
        return self._agreed(primary[0] for _, last, primary, *_ in shards if last == self.LAST_SLOT)


STORES = {"standalone": Standalone, "snapshots": Snapshots, "sentinel": Sentinel, "cluster": Cluster}
