"""Redis servers on loopback, which need no root. Each starts when made, and ends with its `with` block."""

from lab.redis_servers.cluster import Cluster
from lab.redis_servers.proxy import FaultyProxy
from lab.redis_servers.sentinel import SentinelGroup
from lab.redis_servers.server import RedisServer

__all__ = ["Cluster", "FaultyProxy", "RedisServer", "SentinelGroup"]
