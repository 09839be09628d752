"""Looks at the host on verification's behalf."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from ..._crontab.table import Row, Table, rows_in
from ..._model.journal import IN_BACKGROUND
from ..._model.problems import Problem
from ..._plan.checks.tables import LEFTOVER_NAME, Observations, ignored_zones
from ..._store import zones
from .. import files, users
from ..activity import ephemeral_ports
from ..cron import accounts
from ..cron.daemon import keep_same_time
from ..cron.tables import Crontabs
from ..cron.timezones import why_zone_fails
from ..install import records, secret_files
from .disk import search_for_programs
from .fleet import by_caller, needs_named_redis
from .probe import Held, Probe

_FOLDERS = tuple(f"/etc/cron.{period}" for period in ("hourly", "daily", "weekly", "monthly", "yearly"))
_NOT_A_SCRIPT = re.compile(r"[.#].*|(?i:readme).*|.*\.(txt|md)|jobs\.(allow|deny)|whitelist", re.S)
_DEBIAN_NAME = re.compile(r"[A-Za-z0-9_-]+")


def observe(crontabs: Crontabs, tables: Sequence[Table], probe: Probe) -> Observations:
    rows = [row for row in rows_in(tables) if row.is_enabled]
    guard_failures = _guard_failures(rows)
    search = search_for_programs([row for row in rows if row not in guard_failures], crontabs)
    return Observations(
        known_users=users.known_in(tables),
        ephemeral=ephemeral_ports(),
        now=time.time(),
        guard_failures=guard_failures,
        user_failures=_failures(rows, accounts.why_cron_refuses),
        strangers=_strangers(rows, probe),
        stuck=_stuck(rows, probe),
        no_metrics=_failures(rows, records.why_no_metrics),
        no_ping=_failures(rows, secret_files.why_no_ping),
        missing_programs=search.failures,
        skipped_scripts=list(skipped_scripts(tables)),
        zones_like_crons=_zones_like(crontabs.dialect.zone, tables),
        unseen=[search.unfinished] if search.unfinished else [],
    )


def _zones_like(crons_zone: str, tables: Sequence[Table]) -> set[str]:
    names = {zone.name for table in tables for zone in ignored_zones(table)}
    return {name for name in names if zones.is_known_zone(name) and keep_same_time(name, crons_zone)}


def _failures(rows: Sequence[Row], why: Callable[[Row], Problem | None]) -> dict[Row, Problem]:
    failures = {}
    for row in rows:
        failure = why(row)
        if failure:
            failures[row] = failure
    return failures


def _guard_failures(rows: Sequence[Row]) -> dict[Row, Problem]:
    hand_written = [row for row in rows if not row.managed_job]
    failures = _failures(hand_written, _why_not_found)
    failures.update(_failures(rows, why_zone_fails))
    failures.update(_failures(rows, secret_files.why_no_secret_env))
    entries = [row for row in rows if row.managed_job and row not in failures]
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
            holder = f"it is held by {state.holder}"
            if row.managed_job and state.holder.phase == IN_BACKGROUND:
                holder += f"; {row.managed_job.cure_for_leftovers}"
            stuck[row] = Problem(f"{skips} runs in a row were skipped, and {holder}")
    return stuck


def skipped_scripts(tables: Sequence[Table]) -> Iterator[Problem]:
    for folder in _FOLDERS:
        failures = {}
        run = set()
        for path in _scripts_in(folder):
            failure = _why_skipped(path, tables)
            if failure:
                failures[path] = failure
            else:
                run.add(os.path.realpath(path))
        for path, failure in failures.items():
            runs_anyway = os.path.realpath(path) in run or _is_called(path, tables)
            if not runs_anyway and not _is_denied(path):
                yield failure


def _scripts_in(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:  # Without root, verification already says that it has not seen everything.
        return []
    paths = [f"{folder}/{name}" for name in names if not _NOT_A_SCRIPT.fullmatch(name)]
    return [path for path in paths if not LEFTOVER_NAME.search(path) and os.path.isfile(path) and os.path.getsize(path)]


def _why_skipped(path: str, tables: Sequence[Table]) -> Problem | None:
    """Red Hat's run-parts and busybox's take any name but a leftover's."""
    folder, name = os.path.split(path)
    causes = []
    cures = []
    if not _DEBIAN_NAME.fullmatch(name) and _is_debians() and not _has_own_rule(folder, tables):
        causes.append("its name has more than letters, digits, _ and -")
        cures.append("rename it")
    if not os.stat(path).st_mode & 0o111:
        causes.append("it is not executable")
        cures.append("run chmod +x on it")
    if not causes:
        return None
    cure = f"{' and '.join(cures)}, or end its name in .disabled"
    return Problem(f"run-parts skips {path}, as {' and '.join(causes)}", cure)


@lru_cache(maxsize=None)
def _is_debians() -> bool:
    program = shutil.which("run-parts", path=users.CRON_PATH)
    return "lsbsysinit" in (files.text_or_none(program or "") or "")


def _has_own_rule(folder: str, tables: Sequence[Table]) -> bool:
    texts = [files.text_or_none("/etc/anacrontab") or "", *(table.text for table in tables)]
    calls = [line for text in texts if folder in text for line in text.split("\n") if folder in line]
    return any(re.match(r"[^#]*--(regex|lsbsysinit)", line) for line in calls)


def _is_called(path: str, tables: Sequence[Table]) -> bool:
    return any(row.is_enabled and path in row.written for table in tables if path in table.text for row in table.rows)


def _is_denied(path: str) -> bool:
    """Red Hat's way to switch a script off."""
    folder, name = os.path.split(path)
    return not _is_debians() and name in (files.text_or_none(f"{folder}/jobs.deny") or "").split("\n")
