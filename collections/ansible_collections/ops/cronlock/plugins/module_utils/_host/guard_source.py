"""The guards' source code, as Ansible sent it along with the module."""

from __future__ import annotations

import ast
import importlib
import os
from functools import lru_cache
from typing import Any

from .._refusal import Refusal
from .memory import once_per_task

# Hosts get what lies below this, in the same layout, so that relative imports between packages hold there.
_MODULE_UTILS = __name__.rsplit(".", 2)[0]


def _import_shipped_modules() -> None:
    """This is the list of them. Ansible sends only what an import statement names."""
    # pylint: disable=unused-import
    # ruff: disable[F401]
    from .._core import (
        deadlines,
        errors,
        flags,
        history,
        job,
        journal,
        keys,
        kinds,
        launches,
        options,
        output,
        record,
        schedule,
        secrets,
        states,
        text,
        ticks,
    )
    from .._guard import base, due, keeper, kept_output, launch, ping_sender, pings, skips, timing, turns, zones
    from .._guard.cli import (
        arguments,
        config_file,
        cronlock,
        cronlock_exits,
        cronlock_flags,
        cronlock_launch,
        inspection,
        solo,
        solo_launch,
    )
    from .._guard.locks import interface, port, port_claims, port_group, port_holder, port_lock
    from .._guard.locks.redis import (
        group_lock,
        lease,
        leased_lock,
        link,
        lock,
        nodes,
        redis_py,
        replication,
        replies,
        request,
        scripts,
        sentinels,
        settings,
        skew,
        terms,
        trouble,
    )
    from .._guard.locks.redis.lua import acquiring, holding, operating, proving, reading, writing
    from .._guard.process import (
        command,
        detached,
        kernel,
        processes,
        relay,
        stopping,
        supervisor,
        terminal,
        wake_timer,
        watchdog,
    )
    from .._guard.reports import (
        journal_file,
        metrics,
        output_files,
        record_files,
        reporters,
    )
    # ruff: enable[F401]


@lru_cache(maxsize=None)
def sources() -> dict[str, str]:
    """The text of each file, by its path in the installed package."""
    found = {"__init__.py": ""}
    for parts in _shipped_names():
        found["/".join(parts) + ".py"] = source_of(parts)
        for depth in range(1, len(parts)):
            found["/".join(parts[:depth]) + "/__init__.py"] = source_of(parts[:depth])
    return found


def _shipped_names() -> list[list[str]]:
    """Each as its packages and then its own name."""
    names: list[list[str]] = []
    for statement in ast.walk(ast.parse(source_of(__name__.split(".")[-2:]))):
        if isinstance(statement, ast.ImportFrom) and statement.col_offset > 0:  # Only the list is indented.
            packages = statement.module.split(".") if statement.module else []
            names += ([*packages, module.name] for module in statement.names)
    return names


def source_of(parts: list[str]) -> str:
    source = _source_or_none(parts)
    if source is None or not (source or is_package(parts)):
        raise Refusal(
            f"cannot read the source of {_name_of(parts)}, so what is installed stays: install the collection again, "
            "or run this task with Ansible's own strategy"
        )
    return source


def is_package(parts: list[str]) -> bool:
    if not _has_files():
        return hasattr(importlib.import_module(_name_of(parts)), "__path__")
    return _text_of("/".join(parts) + ".py") is None


def _source_or_none(parts: list[str]) -> str | None:
    if _has_files():  # Reading a file spares every task the 0.3 s that importing them all takes.
        return _text_of("/".join(parts) + ("/__init__.py" if is_package(parts) else ".py"))
    _import_shipped_modules()
    module: Any = importlib.import_module(_name_of(parts))
    source: str | None = module.__spec__.loader.get_source(module.__name__)
    return source


def _has_files() -> bool:
    """Mitogen has none, and sends only what is really imported."""
    return hasattr(__spec__.loader, "get_data")


@once_per_task
def _text_of(relative_path: str) -> str | None:
    loader: Any = __spec__.loader
    try:
        data = loader.get_data(os.path.join(os.path.dirname(os.path.dirname(__file__)), relative_path))
    except OSError:
        return None
    return None if data is None else str(data.decode())


def _name_of(parts: list[str]) -> str:
    return ".".join([_MODULE_UTILS, *parts])
