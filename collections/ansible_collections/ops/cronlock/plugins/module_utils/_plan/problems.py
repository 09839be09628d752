"""How messages name lines."""

from __future__ import annotations

from collections.abc import Sequence

from .._crontab.table import Row

_MOST_NAMED = 5


def describe(row: Row) -> str:
    return f"job {row.name!r} in {row.where}" if row.name else row.where


def listed(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - _MOST_NAMED} more" if len(rows) > _MOST_NAMED else ""
    return " and ".join(describe(row) for row in rows[:_MOST_NAMED]) + more
