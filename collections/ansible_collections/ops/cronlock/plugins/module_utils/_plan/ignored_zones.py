"""Finds each CRON_TZ that was meant to move schedules, under a cron that takes it for an ordinary variable."""

from __future__ import annotations

from typing import NamedTuple

from .._core.schedule import REBOOT
from .._crontab.dialect import CRONIE
from .._crontab.table import ASSIGNMENT, Row, Table


class IgnoredZone(NamedTuple):
    name: str
    line_index: int
    rows: list[Row]  # Those that it would move.


def ignored_zones(table: Table) -> list[IgnoredZone]:
    if table.dialect.is_a(CRONIE) or table.dropped or "CRON_TZ" not in table.text:
        return []
    row_on_line = {row.index: row for row in table.rows}
    zones: list[IgnoredZone] = []
    for index, line in enumerate(table.lines):
        assignment = ASSIGNMENT.match(line)
        if assignment and assignment["name"] == "CRON_TZ":
            zones.append(IgnoredZone(assignment["value"].strip(" \t\r'\""), index, []))
        elif zones and index in row_on_line and _follows_crons_zone(row_on_line[index]):
            zones[-1].rows.append(row_on_line[index])
    return [zone for zone in zones if zone.name and zone.rows]


def _follows_crons_zone(row: Row) -> bool:
    is_in_every_hour = row.schedule == "@hourly" or row.schedule.split()[1:] == ["*"] * 4
    has_own_zone = bool(row.entry and row.entry.timezone)
    return row.is_enabled and row.schedule != REBOOT and not is_in_every_hour and not has_own_zone
