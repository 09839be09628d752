"""What the modules are given, and the parts of their results that several share."""

from __future__ import annotations

from typing import Any, Dict

from .._crontab.table import Row
from .._model.job import SOLO
from .._model.secrets import redacted

Result = Dict[str, Any]
Params = Dict[str, Any]


def line_result(row: Row) -> Result:
    return {"user": row.user, "schedule": row.schedule, "file": row.table.path, "line": row.index + 1}


def job_result(row: Row) -> Result:
    lock = row.locks[0]
    port_or_key = {"port": lock.port} if lock.guard == SOLO else {"key": lock.key}
    return {"name": row.name, "guard": lock.guard, **port_or_key, **line_result(row), "entry": redacted(row.text)}
