"""Finds the problems in a host's crontabs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from .._crontab.adopted import identity, original
from .._crontab.calls import FLOCK
from .._crontab.entry import CRONLOCK, SOLO, Lock
from .._crontab.faults import faults_of, schedule_of, why_dropped
from .._crontab.table import PAUSED, Row, Table

ERROR, WARNING = "error", "warning"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Problem:
    severity: str
    kind: str
    message: str


class Observations(Protocol):
    """What only a look at the host can tell. Each answer is empty if all is well."""

    ephemeral: range

    def why_guard_fails(self, row: Row) -> str: ...
    def stranger_on_port(self, row: Row, port: int) -> str: ...
    def why_stuck(self, row: Row) -> str: ...


def find_problems(tables: Sequence[Table], user_exists: Callable[[str], bool], host: Observations) -> Iterator[Problem]:
    live = [row for table in tables if not table.is_stray for row in table.rows if not row.off]
    live_entries = {(row.name, row.user) for row in live if row.entry}
    for table in tables:
        yield from _problems_of_table(table, user_exists, live_entries)
    yield from _shared_locks(live)
    yield from _commands_under_two_locks(live)
    for row in live:
        yield from _problems_of_command(row)
        yield from _problems_on_host(row, host)


def describe(row: Row) -> str:
    return f"job {row.name!r} in {row.where}" if row.name else row.where


def _listed(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - _MOST_NAMED} more" if len(rows) > _MOST_NAMED else ""
    return " and ".join(describe(row) for row in rows[:_MOST_NAMED]) + more


def _problems_of_table(
    table: Table, user_exists: Callable[[str], bool], live_entries: set[tuple[str, str]]
) -> Iterator[Problem]:
    faults = list(faults_of(table, user_exists))
    dropped = why_dropped(table, faults)
    enabled = [row for row in table.rows if not row.off]
    # A backup copy of a table that is still in use loses nothing.
    ours = {
        row.index: row for row in enabled if row.entry and not (table.is_stray and (row.name, row.user) in live_entries)
    }
    if dropped and ours:
        yield Problem(ERROR, "file_ignored", f"{_listed(list(ours.values()))} cannot run: {dropped}")
    elif (
        (table.dropped or table.is_too_long)
        and enabled
        and not re.search(r"\.(dpkg-|ucf-|rpm|bak|disabled|orig)|~$", table.path)
    ):
        yield Problem(WARNING, "file_ignored", f"nothing in {table.label} runs: {dropped}")
    if table.is_stray:
        return
    for fault in faults:
        if fault.line_index in ours and not dropped:
            yield Problem(ERROR, "bad_line", f"{describe(ours[fault.line_index])} cannot run: {fault.message}")
        else:
            cost = ". Cron ignores the whole file for it" if dropped and fault.rejected and not table.dropped else ""
            yield Problem(WARNING, "bad_line", f"{table.where(fault.line_index)}: {fault.message}{cost}")
    for row in table.rows:
        if row.off == PAUSED:
            yield Problem(WARNING, "paused", f"{describe(row)} is paused: run ops.cronlock.resume when it may go on")


def _shared_locks(rows: Sequence[Row]) -> Iterator[Problem]:
    users: dict[Lock, list[Row]] = defaultdict(list)
    for row in rows:
        for lock in set(row.locks):
            users[lock].append(row)
        if len(set(row.locks)) < len(row.locks) and row.entry and row.locks[0] in row.locks[1:]:
            yield Problem(ERROR, "nested_lock", f"{describe(row)} takes {row.locks[0]} twice, so it never runs")
    for lock, sharing in users.items():
        if len(sharing) == 1:
            continue
        jobs = list({_job_under(lock, row): row for row in sharing}.values())
        if lock.guard == SOLO and len(jobs) > 1:
            yield Problem(ERROR, "port_collision", f"{lock} is used by {_listed(jobs)}: give each a port of its own")
        elif lock.guard == CRONLOCK and any(row.entry and not row.entry.pinned for row in sharing):
            fix = "rename one, or set key on both"
            yield Problem(ERROR, "key_collision", f"{lock} is used by {_listed(sharing)}: {fix}")
        elif lock.guard == CRONLOCK and _can_coincide(jobs):
            message = "share a key and can be due in the same minute, when only one of them runs: stagger them"
            yield Problem(WARNING, "shared_ticks", f"{_listed(jobs)} {message}")


def _job_under(lock: Lock, row: Row) -> object:
    """People put one command on one port in several lines, as in `sleep 30; solo ...`, so that it cannot overlap."""
    calls = [call for call in original(row).calls if call.lock == lock]
    return row.user, tuple(word.value for word in calls[0].job) if calls else (row.name, identity(row))


def _can_coincide(rows: Sequence[Row]) -> bool:
    schedules = [schedule_of(row.schedule) for row in rows if row.entry]
    times = [at for schedule in schedules if schedule for at in schedule.times_of_day()]
    return len(set(times)) < len(times)


def _commands_under_two_locks(rows: Sequence[Row]) -> Iterator[Problem]:
    jobs: dict[object, dict[object, Row]] = defaultdict(dict)
    for row in rows:
        lock = row.locks[0] if row.locks else _flock_file(row)
        surroundings = (row.entry.chdir, row.entry.job_env) if row.entry else ("", ())
        if lock:
            command = identity(row)[1] if row.locks else _after_flock(row)
            jobs[row.user, command, surroundings].setdefault(lock, row)
    for by_lock in jobs.values():
        if len(by_lock) > 1:
            message = "run one command under different locks, so it can overlap itself: make them one job"
            yield Problem(WARNING, "two_locks", f"{_listed(list(by_lock.values()))} {message}")


def _flock_file(row: Row) -> str:
    calls = [call for call in row.calls if call.guard == FLOCK and len(call.job) > 1]
    return calls[0].job[0].value if calls else ""


def _after_flock(row: Row) -> str:
    job = next(call.job for call in row.calls if call.guard == FLOCK and len(call.job) > 1)
    return job[-1].value if job[1].value == "-c" else row.command[job[1].start :].strip()


def _problems_of_command(row: Row) -> Iterator[Problem]:
    for call in [] if row.entry else row.calls[:1]:
        if call.left_out:
            yield Problem(
                WARNING,
                "half_guarded",
                f"{row.where}: {call.guard} guards only part of the line, and {call.left_out} is outside its lock: "
                "put the whole command inside the guard",
            )
    command, standard_input = row.table.dialect.split_input(row.written)
    if standard_input and _is_cut_by_accident(row.command if row.entry else command, standard_input):
        yield Problem(WARNING, "bare_percent", f"{row.where}: cron cuts the command at its first bare %: write \\%")


def _is_cut_by_accident(command: str, standard_input: str) -> bool:
    """`mail root%text` uses standard input on purpose. `date +%F` and a cut inside quotes do not."""
    unquoted = re.sub(r"""'[^']*'|"(?:[^"\\]|\\.)*"|`[^`]*`|\\.""", "", command)
    is_left_open = re.search("['\"`]", unquoted) or any(unquoted.count(a) > unquoted.count(b) for a, b in ("()", "{}"))
    in_url = re.search(r"://\S*$", command[-2000:]) and re.match(r"%[0-9A-Fa-f]{2}", standard_input)
    return bool(is_left_open or in_url or re.search(r"(\+\S*|=|\bprintf +\S*| \d+)$", command[-200:]))


def _problems_on_host(row: Row, host: Observations) -> Iterator[Problem]:
    failure = host.why_guard_fails(row)
    if failure:
        yield Problem(ERROR if row.entry else WARNING, "guard_missing", f"{describe(row)} cannot run: {failure}")
    for port in {int(lock.id) for lock in row.locks if lock.guard == SOLO}:
        stranger = host.stranger_on_port(row, port)
        if stranger:
            message = (
                f"{describe(row)} cannot run, as port {port} is held by {stranger}: stop that, or pin another port"
            )
            yield Problem(ERROR, "port_in_use", message)
        if port in host.ephemeral:
            span = f"{host.ephemeral[0]}-{host.ephemeral[-1]}"
            message = f"port {port} is in the ephemeral range {span}, where a connection can take it: pin one outside"
            yield Problem(WARNING, "ephemeral_port", f"{describe(row)}: {message}")
    stuck = host.why_stuck(row)
    if stuck:
        yield Problem(WARNING, "stuck", f"{describe(row)} is stuck: {stuck}. End it with ops.cronlock.stop")
