"""A master and a replica, watched by three sentinels."""

from contextlib import suppress

import redis

from lab.redis_servers.certificates import Certificates
from lab.redis_servers.resources import LOOPBACK, Resources
from lab.redis_servers.server import RedisServer
from lab.waiting import wait_for


class SentinelGroup(Resources):
    name = "main"

    def __init__(self, password=None, sentinel_password=None, tls=False, down_after_ms=1000):
        super().__init__()
        with self.starting():
            self.password = password
            self.sentinel_password = sentinel_password
            self.down_after_ms = down_after_ms
            self.tls = Certificates(self.temporary_folder()) if tls else None
            master = self._start(password=password)
            replica = self._start("--replicaof", LOOPBACK, master.port, password=password)
            self.servers = [master, replica]
            # Sentinels ask a replica only every 10 s, so their first answer must already be a good one.
            wait_for(lambda: replica.is_replica_of(master), "the replica to sync")
            ports = [self.reserve_port() for _ in range(3)]
            self.addresses = [(LOOPBACK, port) for port in ports]
            self.sentinels = [
                self._start(*self._sentinel_arguments(port, ports), password=sentinel_password, port=port)
                for port in ports
            ]
            wait_for(lambda: all(map(self._sees_everyone, self.sentinels)), "the sentinels to connect")

    def master(self):
        """The server that the running sentinels agree on."""
        return wait_for(self._agreed_master, "the sentinels to agree")

    def replica(self):
        master = self.master()
        return next(server for server in self.servers if server is not master)

    def failover(self):
        """Swap master and replica, keeping everything written before the call. Return the new master."""
        old, new = self.master(), self.replica()
        wait_for(lambda: new.is_replica_of(old), "the replica to sync")
        written = old.replication()["master_repl_offset"]
        wait_for(lambda: new.replication()["slave_repl_offset"] >= written, "the replica to catch up")
        wait_for(self._request_failover, "a sentinel to accept the failover")
        wait_for(lambda: new.replication()["role"] == "master", "the promotion")
        # Left to the sentinels, the old master would take writes for several more seconds.
        old.client.execute_command("REPLICAOF", LOOPBACK, new.port)
        wait_for(lambda: old.is_replica_of(new), "the old master to follow")
        return self.wait_for_failover(old)

    def wait_for_failover(self, old_master):
        """Return the new master, once the sentinels have replaced old_master."""
        wait_for(lambda: self._agreed_master() not in (None, old_master), "a failover", timeout=60)
        return self.master()

    def _start(self, *arguments, **options):
        return self.enter_context(RedisServer(*arguments, tls=self.tls, **options))

    def _sentinel_arguments(self, port, ports):
        master, replica = self.servers
        # Naming the replica and the other sentinels saves the seconds that discovery takes.
        settings = [
            ("myid", f"{port:040}"),
            ("monitor", self.name, LOOPBACK, master.port, 2),
            ("down-after-milliseconds", self.name, self.down_after_ms),
            ("failover-timeout", self.name, 2000),
            ("known-replica", self.name, LOOPBACK, replica.port),
            *(("known-sentinel", self.name, LOOPBACK, other, f"{other:040}") for other in ports if other != port),
            *([("auth-pass", self.name, self.password)] if self.password else []),
        ]
        return [word for setting in settings for word in ("--sentinel", *setting)] + ["--sentinel"]

    def _sees_everyone(self, sentinel):
        client = sentinel.client
        replicas = client.sentinel_slaves(self.name)
        everyone = [client.sentinel_master(self.name), *replicas, *client.sentinel_sentinels(self.name)]
        connected = not any(each["is_disconnected"] or each["is_sdown"] for each in everyone)
        return connected and replicas[0]["master-link-status"] == "ok"

    def _agreed_master(self):
        running = [sentinel for sentinel in self.sentinels if sentinel.running]
        ports = {sentinel.client.sentinel_master(self.name)["port"] for sentinel in running}
        return next((server for server in self.servers if ports == {server.port}), None)

    def _request_failover(self):
        sentinel = next(sentinel for sentinel in self.sentinels if sentinel.running)
        with suppress(redis.ResponseError):  # it has not heard from the replica since the last failover
            return sentinel.client.execute_command("SENTINEL", "FAILOVER", self.name)
        return False
