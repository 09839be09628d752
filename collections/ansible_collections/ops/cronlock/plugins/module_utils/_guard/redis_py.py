"""Imports the part of redis-py that cronlock uses."""

from __future__ import annotations

import importlib
import importlib.machinery
import sys

from .base import TYPE_CHECKING, GuardError

if TYPE_CHECKING:
    from typing import Any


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


def _import_without_clients() -> None:
    """The package's __init__ loads every client and asyncio, which takes longer than all the rest of a launch."""
    spec = importlib.machinery.PathFinder.find_spec("redis")
    if spec is None:
        return
    package = sys.modules["redis"] = type(sys)("redis")
    package.__path__, package.__spec__ = spec.submodule_search_locations or [], spec
    try:
        importlib.import_module("redis.connection")
    except (ImportError, AttributeError):  # This release needs its __init__, and gets it in the usual way.
        for name in [name for name in sys.modules if name.partition(".")[0] == "redis"]:
            del sys.modules[name]
