"""Connections to single Redis servers. An exchange is sent once, and ends by its deadline.

redis-py's clients resend commands, differently in each release, and have no total deadline. Its plain connections
behave alike from 3.5 on.
"""

from __future__ import annotations

import os
import socket
import struct

from ...._core.record import TYPE_CHECKING
from ...base import signal
from .redis_py import new_connection
from .trouble import Server, Unreachable, WrongPassword, explained

if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .settings import Settings
    from .trouble import Address

    Command = tuple[Any, ...]

LONGEST_CONNECT = 5


class _Overdue(BaseException):
    """Not an Exception, so that nothing in redis-py catches it."""


class Nodes:
    """Servers that share their credentials: the sentinels, or those that hold data."""

    def __init__(self, settings: Settings, are_sentinels: bool) -> None:
        self._settings = settings
        self._are_sentinels = are_sentinels
        self._db = 0 if are_sentinels else settings.db
        self._user = settings.text("SENTINEL_USER" if are_sentinels else "USER")
        self._password = settings.text("SENTINEL_AUTH" if are_sentinels else "AUTH")
        self._open: dict[Address, Any] = {}
        # No signal can cut a name lookup short.
        os.environ.setdefault("RES_OPTIONS", "timeout:1 attempts:2")

    def exchange(self, address: Address, commands: list[Command], seconds: float) -> Any:
        """The reply to the last command."""
        try:
            return self._exchange(address, commands, seconds)
        except WrongPassword:
            if self._user or len(self._password.split()) != 2:
                raise
        self._user, self._password = self._password.split()  # The original's way to name an ACL user.
        return self._exchange(address, commands, seconds)

    def peer_of(self, address: Address) -> Address:
        """The IP address and port behind a name that has just answered."""
        try:
            host, port = self._open[address]._sock.getpeername()[:2]
        except OSError as error:
            raise Unreachable(f"cannot reach {self._server(address)}: {error}") from error
        return host, port

    def forget_connections(self) -> None:
        self._open = {}

    def _exchange(self, address: Address, commands: list[Command], seconds: float) -> Any:
        connection = self._open.pop(address, None) or self._connection(address)
        try:
            reply = _exchange_within(seconds, connection, commands)
        except _Overdue as error:
            connection.disconnect()
            raise Unreachable(f"cannot reach {self._server(address)}: no answer within {seconds:.2g} s") from error
        except Exception as error:
            connection.disconnect()
            raise explained(error, self._server(address)) from error
        self._open[address] = connection
        return reply

    def _connection(self, address: Address) -> Any:
        return new_connection(
            self._settings,
            host=address[0],
            port=address[1],
            db=self._db,
            username=self._user or None,
            password=os.fsencode(self._password) or None,
            socket_timeout=max(self._settings.redis_timeout, LONGEST_CONNECT),
            socket_connect_timeout=LONGEST_CONNECT,
        )

    def _server(self, address: Address) -> Server:
        return Server(address=address, is_sentinel=self._are_sentinels, db=self._db)


def _exchange_within(seconds: float, connection: Any, commands: list[Command]) -> Any:
    signal.signal(signal.SIGALRM, _raise_overdue)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
        connection.connect()
        _drop_unsent_on_close(connection, True)
        for command in commands:
            connection.send_command(*command)
            reply = connection.read_response()
        _drop_unsent_on_close(connection, False)  # So that the server sees an ordinary close, and not a reset.
        return reply
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _drop_unsent_on_close(connection: Any, drops: bool) -> None:
    """Else the kernel delivers a request after we gave up or died, and it takes a lock and a tick for nobody."""
    connection._sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", drops, 0))


def _raise_overdue(number: int, frame: object) -> NoReturn:
    raise _Overdue
