"""Connections to single Redis servers. An exchange is sent once, and ends by its deadline.

redis-py's clients resend commands, differently in each release, and have no total deadline. Its plain connections
behave alike from 3.5 on.
"""

from __future__ import annotations

import os
import re

from .base import TYPE_CHECKING, GuardError, printable, signal
from .redis_py import load_redis_py

if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .settings import Settings

    Address = tuple[str, int]
    Command = tuple[Any, ...]

LONGEST_CONNECT = 5
_PASSING = re.compile(
    r"READONLY|read only replica|CLUSTERDOWN|TRYAGAIN|MASTERDOWN|LOADING|BUSY|NOREPLICAS|non local key", re.I
)
_WRONG_PASSWORD = re.compile(r"WRONGPASS|NOAUTH|invalid (username-)?password|Authentication required", re.I)
_UNWANTED_PASSWORD = re.compile(r"without any password configured|no password is set")
_BAD_CERTIFICATE = re.compile(r"CERTIFICATE|WRONG_VERSION_NUMBER|UNKNOWN_CA|PEM lib|KEY_VALUES_MISMATCH")


class RedisTrouble(GuardError):
    """Redis refused, and would refuse again."""


class Unreachable(RedisTrouble):
    """It may work next time. What was sent may have been carried out all the same."""


class WrongPassword(RedisTrouble):
    pass


class Redirect(Unreachable):
    def __init__(self, address: Address, is_final: bool) -> None:
        super().__init__(f"the cluster keeps redirecting, last to {address[0]}:{address[1]}")
        self.address, self.is_final = address, is_final


class _Overdue(BaseException):
    """Not an Exception, so that nothing in redis-py catches it."""


class Nodes:
    """Servers that share their credentials: the sentinels, or those that hold data."""

    def __init__(self, settings: Settings, are_sentinels: bool) -> None:
        self._settings = settings
        self._kind, self._prefix = ("Sentinel", "SENTINEL_") if are_sentinels else ("Redis", "")
        self._db = 0 if are_sentinels else settings.db
        self._user, self._password = settings.text(f"{self._prefix}USER"), settings.text(f"{self._prefix}AUTH")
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

    def forget(self) -> None:
        self._open = {}

    def _exchange(self, address: Address, commands: list[Command], seconds: float) -> Any:
        connection = self._open.pop(address, None) or self._connection(address)
        signal.signal(signal.SIGALRM, _raise_overdue)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
                for command in commands:
                    connection.send_command(*command)
                    reply = connection.read_response()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except (Exception, _Overdue) as error:
            connection.disconnect()
            raise self._explained(error, address, seconds) from error
        self._open[address] = connection
        return reply

    def _connection(self, address: Address) -> Any:
        settings, module = self._settings, load_redis_py()
        options = {
            "host": address[0],
            "port": address[1],
            "db": self._db,
            "username": self._user or None,
            "password": os.fsencode(self._password) or None,
            "socket_timeout": max(settings.redis_timeout, LONGEST_CONNECT),
            "socket_connect_timeout": LONGEST_CONNECT,
        }
        if settings.tls:
            files = (settings.tls_files[name] or None for name in ("TLS_CA", "TLS_CERT", "TLS_KEY"))
            options.update(zip(("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"), files))
            options.update(ssl_cert_reqs="required", ssl_check_hostname=settings.check_hostname)
        kind = module.SSLConnection if settings.tls else module.Connection
        try:
            return kind(protocol=2, **options)  # Later releases default to 3, which older servers do not speak.
        except TypeError:
            return kind(**options)

    def _explained(self, error: BaseException, address: Address, seconds: float) -> RedisTrouble:
        server, kind = f"{self._kind} at {printable(address[0])}:{address[1]}", type(error).__name__
        # Some releases move an error's first word into the name of its class.
        text = " ".join(str(error).split())
        moved = re.fullmatch(r"(MOVED |ASK )?\d+ (\S*):(\d+)", text)
        if moved:
            return Redirect((moved[2] or address[0], int(moved[3])), is_final="Moved" in kind or moved[1] == "MOVED ")
        if _UNWANTED_PASSWORD.search(text):
            return WrongPassword(f"{server} wants no password: remove CRONLOCK_{self._prefix}AUTH")
        if kind == "AuthenticationError" or _WRONG_PASSWORD.search(text):
            names = f"CRONLOCK_{self._prefix}AUTH and CRONLOCK_{self._prefix}USER"
            return WrongPassword(f"{server} refused the password, or needs one: check {names}")
        if re.search(r"DB index|SELECT is not allowed|Invalid Database", text):
            return RedisTrouble(f"{server} has no database {self._db}: correct CRONLOCK_DB")
        if _BAD_CERTIFICATE.search(text):
            return RedisTrouble(f"TLS with {server} failed: check CRONLOCK_TLS and its files: {printable(text)}")
        if isinstance(error, _Overdue):
            return Unreachable(f"cannot reach {server}: no answer within {seconds:.2g} s")
        # A server that does not know AUTH quotes its arguments.
        text = printable(re.sub(r"with args beginning with.*| script: .*", "", text))
        if (
            isinstance(error, OSError)
            or re.search("Connection|Timeout|Loading|ReadOnly|TryAgain|Down", kind)
            or _PASSING.search(text)
        ):
            return Unreachable(f"cannot reach {server}: {text}")
        return RedisTrouble(f"{server} refused: {text}")


def _raise_overdue(number: int, frame: object) -> NoReturn:
    raise _Overdue
