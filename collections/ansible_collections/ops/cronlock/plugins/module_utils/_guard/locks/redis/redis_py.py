"""Imports the part of redis-py that cronlock uses."""

from __future__ import annotations

import importlib
import importlib.machinery
import sys
from functools import lru_cache
from types import ModuleType

from ...._core.errors import GuardError
from ...._core.record import TYPE_CHECKING

if TYPE_CHECKING:
    import ssl
    from typing import Any

    from .settings import Settings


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
