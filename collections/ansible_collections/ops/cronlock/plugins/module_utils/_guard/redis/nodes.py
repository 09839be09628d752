"""Connections to single Redis servers. An exchange is sent once, and ends by its deadline.

redis-py's clients resend commands, differently in each release, and have no total deadline. Its plain connections
behave alike from 3.5 on.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import socket
import struct
import sys
from functools import lru_cache
from types import ModuleType

from ..._model.errors import GuardError
from ..._model.record import TYPE_CHECKING
from ..._store.system import signal
from .trouble import Server, Unreachable, WrongPassword, explained

if TYPE_CHECKING:
    import ssl
    from typing import Any, NoReturn

    from ..._store.settings import Settings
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


def load_redis_py() -> Any:
    """The module redis.connection."""
    if "redis" not in sys.modules:
        _import_without_clients()
    try:
        return importlib.import_module("redis.connection")
    except ImportError as error:
        raise GuardError(
            f"redis-py is missing from {sys.executable} ({error}): install the package python3-redis, or run the "
            "role ops.cronlock.cronlock"
        ) from error


def new_connection(settings: Settings, **options: object) -> Any:
    """Not yet connected."""
    kind = load_redis_py().Connection
    try:
        connection = kind(protocol=2, **options)  # Later releases default to 3, which older servers do not speak.
    except TypeError:
        connection = kind(**options)
    if settings.tls:
        # redis-py's own TLS connection takes no context, and in no release a way to change its flags.
        open_socket = connection._connect
        connection._connect = lambda: _tls_context(settings).wrap_socket(open_socket(), server_hostname=connection.host)
    return connection


@lru_cache(maxsize=None)
def _tls_context(settings: Settings) -> ssl.SSLContext:
    import ssl

    context = ssl.create_default_context()
    # From Python 3.13 this refuses a CA with no key usage, which is what `openssl req -x509` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = settings.check_hostname
    files = settings.tls_files
    if files["TLS_CA"]:
        context.load_verify_locations(files["TLS_CA"])
    if files["TLS_CERT"] or files["TLS_KEY"]:
        context.load_cert_chain(files["TLS_CERT"], files["TLS_KEY"] or None)
    return context


def _import_without_clients() -> None:
    """The package's __init__ loads every client and asyncio, which takes 60 ms."""
    spec = importlib.machinery.PathFinder.find_spec("redis")
    if spec is None:
        return
    package = ModuleType("redis")
    package.__path__ = spec.submodule_search_locations or []
    package.__spec__ = spec
    sys.modules["redis"] = package
    is_before_5 = importlib.machinery.PathFinder.find_spec("redis._parsers", package.__path__) is None
    hides_ssl = is_before_5 and "ssl" not in sys.modules
    if hides_ssl:
        # These releases do without it, which saves 7 ms. `new_connection` brings its own TLS.
        sys.modules["ssl"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("redis.connection")
    except (ImportError, AttributeError):  # This release needs its __init__, and gets it in the usual way.
        for name in [name for name in sys.modules if name.partition(".")[0] == "redis"]:
            del sys.modules[name]
    finally:
        if hides_ssl:
            # With setuptools installed, redis-py 3 loads the last two, and pings would find them without HTTPS.
            for name in ("ssl", "http.client", "urllib.request"):
                sys.modules.pop(name, None)
