"""cronlock's settings. Each is a variable CRONLOCK_<NAME> and, unless it is secret, a flag --<name>."""

from __future__ import annotations

import os

from .._model.errors import GuardError
from .._model.text import parse_number, parse_switch, printable

DEFAULTS = {
    "HOST": "localhost",
    "PORT": "6379",
    "DB": "0",
    "USER": "",
    "AUTH": "",
    "REDIS_TIMEOUT": "30",
    "RECONNECT_ATTEMPTS": "5",
    "RECONNECT_BACKOFF": "5",
    "TLS": "no",
    "TLS_CA": "",
    "TLS_CERT": "",
    "TLS_KEY": "",
    "TLS_CHECK_HOSTNAME": "yes",
    "USE_SENTINEL": "no",
    "SENTINEL_MASTER": "mymaster",
    "SENTINEL_HOST": "localhost",
    "SENTINEL_PORT": "26379",
    "SENTINEL_USER": "",
    "SENTINEL_AUTH": "",
    "SENTINEL_MAJORITY": "yes",
    "PREFIX": "cronlock.",
    "KEY": "",
    "GRACE": "40",
    "RELEASE": "86400",
    "TIMEOUT": "0",
    "LEASE": "300",
    "ON_LOSS": "stop",
    "MIN_REPLICAS": "0",
    "MAX_SKEW": "300",
    "VERBOSE": "no",
    "RESET": "no",
    "NOW": "no",
    "MISSED": "no",
}
SECRETS = ("AUTH", "SENTINEL_AUTH")
SWITCHES = ("TLS", "TLS_CHECK_HOSTNAME", "USE_SENTINEL", "SENTINEL_MAJORITY", "VERBOSE", "RESET", "NOW", "MISSED")
VARIABLES = [f"CRONLOCK_{name}" for name in DEFAULTS]
UNNAMED_REDIS = (
    "no Redis is named, and with the default of localhost each host would lock alone: set CRONLOCK_HOST in "
    "/etc/cronlock.conf, or cronlock_redis_host for the role"
)
_HIGHEST = 10**10

CONFIG_NAME = "cronlock.conf"
SYSTEM_CONFIG = f"/etc/{CONFIG_NAME}"


class Settings:
    def __init__(self, variables: dict[str, str]) -> None:
        self._variables = variables
        self.use_sentinel = self._is_yes("USE_SENTINEL")
        if self.use_sentinel:
            self.addresses = self._addresses("SENTINEL_HOST", "SENTINEL_PORT")
        else:
            self.addresses = self._addresses("HOST", "PORT")
        self.is_named = self.use_sentinel or bool(variables.get("CRONLOCK_HOST", "").strip())
        self.master = self.text("SENTINEL_MASTER").strip()
        self.needs_majority = self._switch("SENTINEL_MAJORITY")
        self.db = int(self._number("DB", whole=True))
        self.redis_timeout = self._number("REDIS_TIMEOUT", lowest=0.001)
        self.reconnect_attempts = int(self._number("RECONNECT_ATTEMPTS", whole=True))
        self.reconnect_backoff = self._number("RECONNECT_BACKOFF")
        self.tls_files = {name: self.text(name).strip() for name in ("TLS_CA", "TLS_CERT", "TLS_KEY")}
        self.tls = self._switch("TLS")
        self.check_hostname = self._switch("TLS_CHECK_HOSTNAME")
        self.prefix = self.text("PREFIX")
        self.grace = int(self._number("GRACE", lowest=-1, whole=True))
        self.release = int(self._number("RELEASE", lowest=1, whole=True))
        self.timeout = max(self._number("TIMEOUT", lowest=-1), 0)
        self.lease = min(self._number("LEASE", lowest=1), self.release)
        self.stops_on_loss = self._choice("ON_LOSS", ("stop", "continue")) == "stop"
        self.min_replicas = int(self._number("MIN_REPLICAS", whole=True))
        self.max_skew = self._number("MAX_SKEW")
        self.verbose = self._is_yes("VERBOSE")
        self.reset = self._is_yes("RESET")
        self.now = self._switch("NOW")
        self._check_tls_files()

    def _check_tls_files(self) -> None:
        for name, path in self.tls_files.items():
            if path and not self.tls:
                raise GuardError(f"CRONLOCK_{name} is set but TLS is off: set CRONLOCK_TLS=yes")
            if path and not (os.path.isfile(path) and os.access(path, os.R_OK)):
                raise GuardError(f"CRONLOCK_{name}={printable(path)} is not a file that this user can read")

    def text(self, name: str) -> str:
        return self._variables.get(f"CRONLOCK_{name}") or DEFAULTS[name]

    def describe_redis(self) -> str:
        addresses = ",".join(f"{host}:{port}" for host, port in sorted(self.addresses))
        place = f"{self.master} by sentinel {addresses}" if self.use_sentinel else addresses
        return printable(f"{place}, db {self.db}, prefix {self.prefix}")

    def _is_yes(self, name: str) -> bool:
        """The original takes any other word for no."""
        return self.text(name).strip().lower() == "yes"

    def _switch(self, name: str) -> bool:
        is_on = parse_switch(self.text(name))
        if is_on is None:
            raise GuardError(f"CRONLOCK_{name}={printable(self.text(name))} is not valid: give yes or no")
        return is_on

    def _choice(self, name: str, choices: tuple[str, ...]) -> str:
        word = self.text(name).strip().lower()
        if word not in choices:
            raise GuardError(f"CRONLOCK_{name}={printable(word)} is not valid: give {choices[0]} or {choices[1]}")
        return word

    def _number(self, name: str, lowest: float = 0, whole: bool = False) -> float:
        text = self.text(name).strip() or DEFAULTS[name]
        number = -1.0 if text == "-1" else parse_number(text)
        if number is None or not lowest <= number < _HIGHEST or (whole and "." in text):
            wanted = f"a {'whole ' if whole else ''}number, {max(lowest, 0):g} or more, with no unit"
            raise GuardError(f"CRONLOCK_{name}={printable(text)} is not valid: give {wanted}")
        return number

    def _addresses(self, hosts_name: str, port_name: str) -> list[tuple[str, int]]:
        default_port = int(self._number(port_name, lowest=1, whole=True))
        if default_port > 65535:
            raise GuardError(f"CRONLOCK_{port_name}={default_port} is not valid: give a port from 1 to 65535")
        items = self.text(hosts_name).replace(",", " ").split() or [DEFAULTS[hosts_name]]
        return [_address(item, default_port, hosts_name) for item in items]


def _address(item: str, default_port: int, setting: str) -> tuple[str, int]:
    host = item
    port = str(default_port)
    has_port = item.count(":") == 1 or "]:" in item  # An IPv6 address has colons of its own.
    if has_port:
        host, port = item.rsplit(":", 1)
    is_url = "/" in item or "@" in item
    is_port_valid = port.isascii() and port.isdigit() and 0 < int(port[:6]) < 65536
    if is_url or not host or not is_port_valid:
        # A URL may hold a password, so the message does not show the value.
        raise GuardError(f"CRONLOCK_{setting} is not valid: give HOST or HOST:PORT, or several with commas")
    return host.strip("[]"), int(port)
