"""Looks at the host on verification's behalf."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Sequence

from .._core.journal import IN_BACKGROUND
from .._crontab.table import Row, Table, rows_in
from .._guard import zones
from .._plan.checks import Observations
from .._plan.ignored_zones import ignored_zones
from .._refusal import Problem
from . import accounts, cron_daemon, network, ping_files, programs, records, run_parts, users
from .caller import by_caller, needs_named_redis
from .crontabs import Crontabs
from .probe import Held, Probe
from .timezones import why_zone_fails


def observe(crontabs: Crontabs, tables: Sequence[Table], probe: Probe) -> Observations:
    rows = [row for row in rows_in(tables) if row.is_enabled]
    guard_failures = _guard_failures(rows)
    search = programs.search([row for row in rows if row not in guard_failures], crontabs)
    return Observations(
        known_users=users.known_in(tables),
        ephemeral=network.ephemeral_ports(),
        now=time.time(),
        guard_failures=guard_failures,
        user_failures=_failures(rows, accounts.why_cron_refuses),
        strangers=_strangers(rows, probe),
        stuck=_stuck(rows, probe),
        no_metrics=_failures(rows, records.why_no_metrics),
        no_ping=_failures(rows, ping_files.why_no_ping),
        missing_programs=search.failures,
        skipped_scripts=list(run_parts.skipped_scripts(tables)),
        zones_like_crons=_zones_like(crontabs.dialect.zone, tables),
        unseen=[search.unfinished] if search.unfinished else [],
    )


def _zones_like(crons_zone: str, tables: Sequence[Table]) -> set[str]:
    names = {zone.name for table in tables for zone in ignored_zones(table)}
    return {name for name in names if zones.is_known_zone(name) and cron_daemon.keep_same_time(name, crons_zone)}


def _failures(rows: Sequence[Row], why: Callable[[Row], Problem | None]) -> dict[Row, Problem]:
    failures = {}
    for row in rows:
        failure = why(row)
        if failure:
            failures[row] = failure
    return failures


def _guard_failures(rows: Sequence[Row]) -> dict[Row, Problem]:
    hand_written = [row for row in rows if not row.entry]
    failures = _failures(hand_written, _why_not_found)
    failures.update(_failures(rows, why_zone_fails))
    entries = [row for row in rows if row.entry and row not in failures]
    for caller, group in by_caller(entries).items():
        failure = caller.why_guard_fails(needs_named_redis(group[0]))
        if failure:
            failures.update(dict.fromkeys(group, failure))
    return failures


def _why_not_found(row: Row) -> Problem | None:
    if not row.calls:
        return None
    word = row.calls[0].program
    program = word.value
    is_relative = "/" in program and not program.startswith("/")
    if is_relative or not word.is_literal() or word.start != 0:
        return None  # Only a shell could tell which program that is.
    path = row.environment.get("PATH") or f"{users.CRON_PATH}:/usr/local/bin:/usr/sbin:/sbin"
    if shutil.which(program, path=path):
        return None
    return Problem(f"{program} is missing", "install it, or correct the line")


def _strangers(rows: Sequence[Row], probe: Probe) -> dict[tuple[Row, int], Problem]:
    strangers = {}
    for row in rows:
        for port in row.ports:
            stranger = probe.stranger_on(row, port)
            if stranger:
                strangers[row, port] = Problem(str(stranger.holder))
    return strangers


def _stuck(rows: Sequence[Row], probe: Probe) -> dict[Row, Problem]:
    """A stuck fleet job is reported by the host that it is stuck on, so an idle host need not ask Redis."""
    running_here = [row for row in rows if row.locks and isinstance(probe.state_on_this_host(row), Held)]
    probe.ask_redis(running_here)
    stuck = {}
    for row in running_here:
        state = probe.state_of(row)
        skips = probe.skips_in_a_row(row)
        if isinstance(state, Held) and not state.holder.is_original and probe.is_stuck(row, state.holder):
            cure = f"; {row.entry.cure_for_leftovers}" if row.entry and state.holder.phase == IN_BACKGROUND else ""
            holder = f"it is held by {state.holder}{cure}"
            stuck[row] = Problem(f"{skips} runs in a row were skipped, and {holder}")
    return stuck
