"""A Redis Cluster of three primaries."""

from itertools import combinations

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from lab.redis_servers.resources import LOOPBACK, Resources
from lab.redis_servers.server import RedisServer
from lab.waiting import wait_for

PRIMARIES = 3
NODE_ARGUMENTS = ("--cluster-enabled", "yes", "--cluster-node-timeout", 2000, "--cluster-allow-replica-migration", "no")


class Cluster(Resources):
    """replicas is how many each primary gets."""

    def __init__(self, password=None, replicas=0):
        super().__init__()
        with self.starting():
            self.password = password
            self.nodes = [
                self.enter_context(RedisServer(*NODE_ARGUMENTS, password=password, port=self.reserve_cluster_port()))
                for _ in range(PRIMARIES * (1 + replicas))
            ]
            self.addresses = [(LOOPBACK, node.port) for node in self.nodes]
            self._ids = {node: _ask(node, "MYID") for node in self.nodes}
            self._moves = {}
            self._share_out_slots()
            for one, other in combinations(self.nodes, 2):
                _ask(one, "MEET", LOOPBACK, other.port)
            for index, replica in enumerate(self.nodes[PRIMARIES:]):
                self._replicate(replica, self.nodes[index % PRIMARIES])
            wait_for(lambda: all(map(self._is_complete, self.nodes)), "the cluster to form")

    def primaries(self):
        return [node for node in self.nodes if node.running and node.client.info("replication")["role"] == "master"]

    def node_of(self, key):
        """The primary that owns the key's slot."""
        witness = next(node for node in self.nodes if node.running)
        slot = _slot(key)
        port = next(owner[1] for first, last, owner, *_ in _ask(witness, "SLOTS") if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def begin_move(self, key, migrate=True):
        """Leave the slot half moved, so that its owner answers ASK. With migrate=False, its keys stay behind."""
        slot, source = _slot(key), self.node_of(key)
        target = next(node for node in self.primaries() if node is not source)
        _ask(target, "SETSLOT", slot, "IMPORTING", self._ids[source])
        _ask(source, "SETSLOT", slot, "MIGRATING", self._ids[target])
        self._moves[slot] = source, target
        if migrate:
            self._migrate_keys(slot, source, target)
        return target

    def finish_move(self, key):
        slot = _slot(key)
        source, target = self._moves.pop(slot)
        self._migrate_keys(slot, source, target)
        # The target hears first, or the two would redirect to each other.
        for node in sorted(self.primaries(), key=lambda node: node is not target):
            _ask(node, "SETSLOT", slot, "NODE", self._ids[target])
        return target

    def _migrate_keys(self, slot, source, target):
        while keys := _ask(source, "GETKEYSINSLOT", slot, 100):
            source.client.migrate(LOOPBACK, target.port, keys, 0, 5000, auth=self.password)

    def _share_out_slots(self):
        bounds = [REDIS_CLUSTER_HASH_SLOTS * index // PRIMARIES for index in range(PRIMARIES + 1)]
        for index, node in enumerate(self.nodes):
            _ask(node, "SET-CONFIG-EPOCH", index + 1)
            if index < PRIMARIES:
                _ask(node, "ADDSLOTS", *range(bounds[index], bounds[index + 1]))

    def _replicate(self, replica, primary):
        wait_for(lambda: self._ids[primary] in _ask(replica, "NODES"), "a replica to meet its primary")
        _ask(replica, "REPLICATE", self._ids[primary])
        wait_for(lambda: replica.is_replica_of(primary), "a replica to sync")

    def _is_complete(self, node):
        listed = sum(len(servers) for _, _, *servers in _ask(node, "SLOTS"))
        return listed == len(self.nodes) and "cluster_state:ok" in _ask(node, "INFO")


def _ask(node, *arguments):
    return node.client.execute_command("CLUSTER", *arguments)


def _slot(key):
    return key_slot(key.encode() if isinstance(key, str) else key)
