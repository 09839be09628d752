"""A TCP proxy that misbehaves on request."""

import select
import socket
import threading
from contextlib import suppress

from lab.redis_servers.resources import LOOPBACK, Resources


class FaultyProxy(Resources):
    """Listens on .port and forwards to the given one. A fault lasts until heal()."""

    def __init__(self, port):
        super().__init__()
        self.port = self.reserve_port()
        self.lost_replies = 0
        self._server_port = port
        self._lock = threading.Lock()
        self._flowing = threading.Event()
        self._listener = None
        self._clients = set()
        self.callback(self.refuse)
        self.heal()

    def lose_replies(self, containing, count=1):
        """Let the next count requests that contain these bytes run, then hang up instead of answering."""
        with self._lock:
            self._marker = containing.encode() if isinstance(containing, str) else containing
            self._to_lose = count

    def stall(self):
        """Accept connections but pass nothing on. What was held back is delivered on healing."""
        self._flowing.clear()

    def refuse(self):
        """Cut every connection, and refuse new ones."""
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        while self._clients:
            with suppress(OSError, KeyError):
                self._clients.pop().shutdown(socket.SHUT_RDWR)
        self._flowing.set()  # lets stalled relays end

    def heal(self):
        self.lose_replies(b"", count=0)
        self._flowing.set()
        if not self._listener:
            self._listener = socket.create_server((LOOPBACK, self.port))
            self._acceptor = threading.Thread(target=self._accept, daemon=True)
            self._acceptor.start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._clients.add(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection((LOOPBACK, self._server_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._relay(client, server)
        self._clients.discard(client)

    def _relay(self, client, server):
        request = b""
        while True:
            sender = select.select([client, server], [], [])[0][0]
            data = sender.recv(65536)
            self._flowing.wait()
            if not data or client not in self._clients:
                return
            if sender is client:
                request += data
                server.sendall(data)
            elif self._loses_reply_to(request):
                return
            else:
                request = b""
                client.sendall(data)

    def _loses_reply_to(self, request):
        with self._lock:
            if not self._to_lose or self._marker not in request:
                return False
            self._to_lose -= 1
            self.lost_replies += 1
            return True
