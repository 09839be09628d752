"""Ports, folders and servers that are given back together."""

import socket
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
CLUSTER_BUS_OFFSET = 10000


class Resources(ExitStack):
    @contextmanager
    def starting(self):
        """Give everything back if the start fails, as no `with` block has begun yet."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def temporary_folder(self):
        """In memory. In a failover every sentinel waits for its disk, and a holder that hears none stops its job."""
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="lab-redis-", dir="/dev/shm")))

    def reserve_port(self, port=0):
        """Hold a port without listening: our server can still bind it, and nobody gets it while that is down."""
        holder = self.enter_context(socket.socket())
        holder.bind((LOOPBACK, port))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return holder.getsockname()[1]

    def reserve_cluster_port(self):
        for _ in range(100):
            with suppress(OSError):
                return self.reserve_port(self.reserve_port() - CLUSTER_BUS_OFFSET)
        raise OSError("found no free pair of ports for a cluster node")
