"""The Redis of a campaign, set up as the docs advise: one server, or three under Sentinel."""

from lab.waiting import wait_for

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
PORT, SENTINEL_PORT, GROUP = 6379, 26379, "main"
LONGEST_FAILOVER = 120


def ask(host, *command, port=PORT):
    return host.run(["redis-cli", "-p", str(port), *command], check=False).stdout


class Standalone:
    def __init__(self, lab):
        self.hosts = [lab.add_host("redis1")]
        self.servers = {self.hosts[0]: self.hosts[0].start_redis(*DURABLE)}
        self.settings = {"host": self.hosts[0].address}

    def master(self):
        return self.hosts[0]

    def restart(self, host, *arguments):
        self.servers[host].kill()
        self.servers[host] = host.start_redis(*DURABLE, *arguments)

    def restart_empty(self):
        self.master().run(f"rm -r /run/redis-{PORT}")
        self.restart(self.master())

    def wait_until_replaced(self, old):
        """Nothing replaces a lone server."""

    def wait_until_serving(self):
        wait_for(lambda: "PONG" in ask(self.master(), "ping"), "Redis to answer")

    wait_until_whole = wait_until_serving


class Sentinel(Standalone):
    def __init__(self, lab):
        first, *others = self.hosts = [lab.add_host(f"redis{number}") for number in (1, 2, 3)]
        self.servers = {first: first.start_redis(*DURABLE)}
        self.servers |= {host: host.start_redis(*DURABLE, "--replicaof", first.address, PORT) for host in others}
        wait_for(lambda: self._replicas_of(first) == 2, "the replicas to sync")
        for host in self.hosts:
            host.start_redis(*self._sentinel_arguments(host), port=SENTINEL_PORT, sentinel=True)
        addresses = [host.address for host in self.hosts]
        self.settings = {"use_sentinel": True, "sentinel_host": addresses, "sentinel_master": GROUP, "min_replicas": 1}

    def master(self):
        return wait_for(lambda: self._named_by(self.hosts), "the sentinels to agree", LONGEST_FAILOVER)

    def wait_until_replaced(self, old):
        others = [host for host in self.hosts if host is not old]

        def is_replaced():
            new = self._named_by(others)
            return new in others and self._replicas_of(new)

        wait_for(is_replaced, "a failover", LONGEST_FAILOVER)

    def wait_until_serving(self):
        wait_for(lambda: self._replicas_of(self.master()), "a master with a replica", LONGEST_FAILOVER)

    def wait_until_whole(self):
        # Sentinel itself would take some 10 s to call a deposed master to order.
        master = self.master()
        for host in self.hosts:
            if host is not master:
                ask(host, "replicaof", master.address, str(PORT))
        wait_for(lambda: self._replicas_of(self.master()) == 2, "both replicas", LONGEST_FAILOVER)

    def _named_by(self, hosts):
        question = ("sentinel", "get-master-addr-by-name", GROUP)
        named = {ask(host, *question, port=SENTINEL_PORT).partition("\n")[0] for host in hosts}
        return next((host for host in self.hosts if named == {host.address}), None)

    def _replicas_of(self, host):
        info = ask(host, "info", "replication")
        return info.count("state=online") if "role:master" in info else 0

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


STORES = {"standalone": Standalone, "sentinel": Sentinel}
