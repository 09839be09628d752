"""What verification reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal

from .._crontab.table import Row

Severity = Literal["error", "warning"]
ERROR: Final = "error"
WARNING: Final = "warning"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Problem:
    severity: Severity
    kind: str
    message: str


def describe(row: Row) -> str:
    return f"job {row.name!r} in {row.where}" if row.name else row.where


def listed(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - _MOST_NAMED} more" if len(rows) > _MOST_NAMED else ""
    return " and ".join(describe(row) for row in rows[:_MOST_NAMED]) + more
