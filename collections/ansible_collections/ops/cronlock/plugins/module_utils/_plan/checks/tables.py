"""Finds the problems in a host's crontabs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._crontab.dialect import CRONIE
from ..._crontab.faults import Fault, faults_of, why_dropped
from ..._crontab.table import ASSIGNMENT, Row, Table, describe, listed, rows_in
from ..._model.pauses import describe_pauses
from ..._model.problems import ERROR, WARNING, Fix, Problem, Severity, shown
from ..._model.schedule import REBOOT
from ..apply.schedules import risks_to_ticks
from .sharing import problems_between_lines

_RESUME = Fix("run ops.cronlock.resume when it may go on", "run `cronctl resume` when it may go on")
_STOP = Fix("end it with ops.cronlock.stop", "end it with `cronctl stop`")
LEFTOVER_NAME = re.compile(r"\.(dpkg-|ucf-|rpm|bak|disabled|orig)|(~|,v?|\.(old|off|save|swp|cfsaved|pacnew|pacsave))$")


@dataclass(frozen=True)
class Observations:
    """What only a look at the host can tell. A line that is in none of the mappings is well."""

    known_users: Collection[str]
    ephemeral: range
    now: float = 0
    guard_failures: Mapping[Row, Problem] = field(default_factory=dict)
    user_failures: Mapping[Row, Problem] = field(default_factory=dict)
    strangers: Mapping[tuple[Row, int], Problem] = field(default_factory=dict)  # By line and port: who holds it.
    stuck: Mapping[Row, Problem] = field(default_factory=dict)
    no_metrics: Mapping[Row, Problem] = field(default_factory=dict)
    no_ping: Mapping[Row, Problem] = field(default_factory=dict)
    missing_programs: Mapping[Row, Problem] = field(default_factory=dict)
    skipped_scripts: Sequence[Problem] = ()
    zones_like_crons: Collection[str] = ()  # Values of CRON_TZ that would move nothing.
    unseen: Sequence[Problem] = ()


def find_problems(tables: Sequence[Table], host: Observations) -> Iterator[Problem]:
    live = [row for row in rows_in(tables) if row.is_enabled]
    live_entries = {(row.name, row.user) for row in live if row.managed_job}
    startable = []
    for table in tables:
        faults = list(faults_of(table, host.known_users))
        startable += _lines_that_cron_starts(table, faults)
        yield from _problems_of_table(table, faults, live_entries)
        yield from _ignored_zones(table, host.zones_like_crons)
    for row in rows_in(tables):
        if row.is_paused:
            message = f"{describe(row)} is {describe_pauses(row.pauses, host.now)}"
            yield Problem(message, _RESUME, kind="paused")
    yield from problems_between_lines(live)
    yield from _users_who_cannot_run(live, host)
    for row in live:
        for risk in risks_to_ticks(row):
            yield Problem(f"{describe(row)}: {risk}", kind="wrong_ticks", severity=ERROR)
        yield from _problems_of_command(row)
        yield from _problems_on_host(row, host)
    for failure, rows in _sharing_a_failure(startable, host.missing_programs).items():
        yield failure.found(WARNING, "program_missing", listed(rows))
    yield from (failure.found(WARNING, "script_skipped") for failure in host.skipped_scripts)
    yield from (failure.found(WARNING, "unreadable") for failure in host.unseen)


def _lines_that_cron_starts(table: Table, faults: list[Fault]) -> list[Row]:
    if why_dropped(table, faults):
        return []
    faulty = {fault.line_index for fault in faults}
    return [row for row in table.rows if row.is_enabled and row.index not in faulty]


def _problems_of_table(table: Table, faults: list[Fault], live_entries: set[tuple[str, str]]) -> Iterator[Problem]:
    dropped = why_dropped(table, faults)
    enabled = [row for row in table.rows if row.is_enabled]
    ours = [row for row in enabled if row.managed_job]
    if table.is_stray:  # A backup copy of a table that is still in use loses nothing.
        ours = [row for row in ours if (row.name, row.user) not in live_entries]
    is_never_loaded = table.dropped is not None or table.is_too_long
    if dropped and ours:
        yield dropped.found(ERROR, "file_ignored", f"{listed(ours)} cannot run")
    elif is_never_loaded and enabled and not LEFTOVER_NAME.search(table.path):
        yield Problem(f"nothing in {table.label} runs: {dropped}", kind="file_ignored")
    if table.is_stray:
        return
    entry_on_line = {row.index: row for row in ours}
    for fault in faults:
        yield _bad_line(table, fault, entry_on_line.get(fault.line_index), dropped)


def _bad_line(table: Table, fault: Fault, entry: Row | None, dropped: Problem | None) -> Problem:
    if entry and fault.is_certain and not dropped:
        return Problem(f"{describe(entry)} cannot run: {fault.message}", kind="bad_line", severity=ERROR)
    message = f"{table.where(fault.line_index)}: {fault.message}"
    if dropped and fault.rejected and not table.dropped:
        message += ". Cron ignores the whole file for it"
    return Problem(message, kind="bad_line")


def _ignored_zones(table: Table, zones_like_crons: Collection[str]) -> Iterator[Problem]:
    for zone in ignored_zones(table):
        if zone.name not in zones_like_crons:
            lines = "the job below it runs" if len(zone.rows) == 1 else f"{len(zone.rows)} jobs below it run"
            cause = f"{table.dialect.name} ignores CRON_TZ, so {lines} by cron's clock, not in {shown(zone.name)}"
            cure = "use managed jobs with timezone, or convert the times and remove it"
            yield Problem(f"{table.where(zone.line_index)}: {cause}", cure, kind="zone_ignored")


def _sharing_a_failure(rows: Sequence[Row], failures: Mapping[Row, Problem]) -> dict[Problem, list[Row]]:
    sharing = defaultdict(list)
    for row in rows:
        if row in failures:
            sharing[failures[row]].append(row)
    return sharing


def _users_who_cannot_run(rows: Sequence[Row], host: Observations) -> Iterator[Problem]:
    for failure, lines in _sharing_a_failure(rows, host.user_failures).items():
        ours = [row for row in lines if row.managed_job]
        yield failure.found(ERROR if ours else WARNING, "user_refused", f"{listed(ours or lines)} cannot run")


def _problems_of_command(row: Row) -> Iterator[Problem]:
    if row.managed_job is None and row.calls and row.calls[0].left_out:
        call = row.calls[0]
        message = f"{call.guard} guards only part of the line, and {call.left_out} is outside its lock"
        yield Problem(f"{row.where}: {message}", "put the whole command inside the guard", kind="half_guarded")
    command, standard_input = row.table.dialect.split_input(row.written)
    if standard_input and _is_cut_by_accident(row.command if row.managed_job else command, standard_input):
        yield Problem(f"{row.where}: cron cuts the command at its first bare %", "write \\%", kind="bare_percent")


def _is_cut_by_accident(command: str, standard_input: str) -> bool:
    """`mail root%text` uses standard input on purpose. `date +%F` and a cut inside quotes do not."""
    unquoted = re.sub(r"""'[^']*'|"(?:[^"\\]|\\.)*"|`[^`]*`|\\.""", "", command)
    has_open_quote = re.search("['\"`]", unquoted) is not None
    has_open_bracket = unquoted.count("(") > unquoted.count(")") or unquoted.count("{") > unquoted.count("}")
    is_in_url = re.search(r"://\S*$", command[-2000:]) and re.match(r"%[0-9A-Fa-f]{2}", standard_input)
    is_in_format = re.search(r"(\+\S*|=|\bprintf +\S*| \d+)$", command[-200:])
    return has_open_quote or has_open_bracket or bool(is_in_url) or bool(is_in_format)


def _problems_on_host(row: Row, host: Observations) -> Iterator[Problem]:
    if row in host.guard_failures:
        severity: Severity = ERROR if row.managed_job else WARNING
        yield host.guard_failures[row].found(severity, "guard_missing", f"{describe(row)} cannot run")
    for port in row.ports:
        if (row, port) in host.strangers:
            cause = f"port {port} is held by {host.strangers[row, port]}"
            yield Problem(
                f"{describe(row)} cannot run, as {cause}",
                "stop that, or pin another port",
                kind="port_in_use",
                severity=ERROR,
            )
        if port in host.ephemeral:
            span = f"{host.ephemeral[0]}-{host.ephemeral[-1]}"
            message = f"port {port} is in the ephemeral range {span}, where a connection can take it: pin one outside"
            yield Problem(f"{describe(row)}: {message}", kind="ephemeral_port")
    if row in host.no_metrics:
        yield host.no_metrics[row].found(WARNING, "no_metrics", describe(row))
    if row in host.no_ping:
        yield host.no_ping[row].found(ERROR, "no_ping", describe(row))
    if row in host.stuck:
        yield Problem(f"{describe(row)} is stuck: {host.stuck[row]}", _STOP, kind="stuck")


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
    has_own_zone = bool(row.managed_job and row.managed_job.timezone)
    return row.is_enabled and row.schedule != REBOOT and not is_in_every_hour and not has_own_zone
