"""The ways in which a call to Redis fails, and how to tell them from what redis-py raises."""

from __future__ import annotations

import re

from ..._model.errors import RedisTrouble
from ..._model.record import TYPE_CHECKING, Record
from ..._model.text import printable

if TYPE_CHECKING:
    Address = tuple[str, int]

# Compiled on first use, as most launches meet no error.
_PASSING = r"(?i)READONLY|read only replica|CLUSTERDOWN|TRYAGAIN|MASTERDOWN|LOADING|BUSY|NOREPLICAS|non local key"
_PASSING_CLASS = r"Connection|Timeout|Loading|ReadOnly|TryAgain|Down"
# Without a password, Redis takes no argument of over 16 KB, and a script is longer.
_WRONG_PASSWORD = r"(?i)WRONGPASS|NOAUTH|invalid (username-)?password|Authentication required|unauthenticated bulk"
_UNWANTED_PASSWORD = r"without any password configured|no password is set"
_NO_DATABASE = r"DB index|SELECT is not allowed|Invalid Database"
_BAD_CERTIFICATE = r"CERTIFICATE|WRONG_VERSION_NUMBER|UNKNOWN_CA|PEM lib|KEY_VALUES_MISMATCH"
_DENIED_BY_ACL = r"(?i)NOPERM|ACL failure|no permissions|user executing the script can't"


class Unreachable(RedisTrouble):
    """It may work next time. What was sent may have been carried out all the same."""


class WrongPassword(RedisTrouble):
    pass


class Redirect(Unreachable):
    def __init__(self, address: Address, is_final: bool) -> None:
        super().__init__(f"the cluster keeps redirecting, last to {host_and_port(address)}")
        self.address = address
        self.is_final = is_final


class Server(Record):
    address: Address
    is_sentinel: bool
    db: int

    def __str__(self) -> str:
        kind = "Sentinel" if self.is_sentinel else "Redis"
        return f"{kind} at {host_and_port(self.address)}"


def host_and_port(address: Address) -> str:
    return f"{printable(address[0])}:{address[1]}"


def is_denied_by_acl(error: str) -> bool:
    """Otherwise the server itself forbids the command, and no grant can help."""
    return bool(re.search(_DENIED_BY_ACL, error))


def explained(error: Exception, server: Server) -> RedisTrouble:
    # Some releases of redis-py move an error's first word into the name of its class.
    class_name = type(error).__name__
    text = " ".join(str(error).split())
    redirect = re.fullmatch(r"(?P<word>MOVED |ASK )?\d+ (?P<host>\S*):(?P<port>\d+)", text)
    if redirect:
        address = (redirect["host"] or server.address[0], int(redirect["port"]))
        return Redirect(address, is_final="Moved" in class_name or redirect["word"] == "MOVED ")
    wrong_setting = _wrong_setting(class_name, text, server)
    if wrong_setting:
        return wrong_setting
    # A server that does not know AUTH quotes its arguments, and so the password.
    text = printable(re.sub(r"with args beginning with.*| script: .*", "", text))
    no_time = re.search(r"NOTIME (.*)", text)
    if no_time and is_denied_by_acl(text):
        return RedisTrouble(f"{server} does not let this user run TIME, which every lock needs: grant +time")
    if no_time:
        return RedisTrouble(
            f"{server} forbids TIME inside scripts, which every lock needs: use another server ({no_time[1]})"
        )
    if isinstance(error, OSError) or re.search(_PASSING_CLASS, class_name) or re.search(_PASSING, text):
        return Unreachable(f"cannot reach {server}: {text}")
    return RedisTrouble(f"{server} refused: {text}")


def _wrong_setting(class_name: str, text: str, server: Server) -> RedisTrouble | None:
    prefix = "CRONLOCK_SENTINEL_" if server.is_sentinel else "CRONLOCK_"
    if re.search(_UNWANTED_PASSWORD, text):
        return WrongPassword(f"{server} wants no password: remove {prefix}AUTH")
    if class_name == "AuthenticationError" or re.search(_WRONG_PASSWORD, text):
        return WrongPassword(f"{server} refused the password, or needs one: check {prefix}AUTH and {prefix}USER")
    if re.search(_NO_DATABASE, text):
        return RedisTrouble(f"{server} has no database {server.db}: correct CRONLOCK_DB")
    if re.search(_BAD_CERTIFICATE, text):
        return RedisTrouble(f"TLS with {server} failed: check CRONLOCK_TLS and its files: {printable(text)}")
    return None
