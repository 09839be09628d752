"""What there is to know of each job on a host: when it runs, who holds its lock, and how its runs went."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .._core import history, states, ticks
from .._core.secrets import redacted
from .._crontab.adopted import identity
from .._crontab.faults import schedule_of
from .._crontab.table import Row, Table, rows_in
from .._guard import zones
from .._host.caller import is_fleet_job
from .._host.fleet import RedisAnswer
from .._host.job_facts import FactFinder
from .._host.memory import once_per_task
from .._host.probe import Held, Holder, Probe
from .._refusal import Failure
from .runnable import why_ignored

_HALF_YEAR = 183 * 86400


@dataclass(frozen=True)
class Zone:
    name: str
    utc_offsets: tuple[int, int]  # Now and in half a year, which shows daylight saving.


@dataclass(frozen=True)
class LinePlan:
    """What a line runs, and when. The line need not be guarded."""

    row: Row
    command: str  # Without its guard, and without secrets.
    is_enabled: bool  # It is not commented out, and cron loads its table.
    next_run: float | None
    zone: Zone


@dataclass(frozen=True)
class JobReport:
    plan: LinePlan
    facts: states.Facts
    status: states.Status
    holder: Holder | None  # Never the run of another job that has its port or key.
    skips: int
    redis: RedisAnswer | None  # For a fleet job, if Redis was asked.

    @property
    def runs(self) -> list[history.Run]:
        """Oldest first."""
        return list(self.facts.runs)

    @property
    def is_stuck(self) -> bool:
        return self.facts.holding is not None and self.facts.holding.is_stuck

    @property
    def last_run(self) -> history.Run | None:
        return history.last_run(self.runs)

    @property
    def last_success(self) -> history.Run | None:
        return history.latest(self.runs, (history.RAN,))


@dataclass(frozen=True)
class HostReport:
    jobs: list[JobReport]
    unguarded: list[LinePlan]


def report_on(
    tables: Sequence[Table],
    probe: Probe,
    now: float,
    *,
    name: str | None,
    ask_redis: bool,
    parse_history: history.Parser = history.parse,
) -> HostReport:
    """On every job, or on those of one name. A line that is commented out counts only if it is one of ours."""
    rows = [row for row in rows_in(tables) if row.entry or row.is_enabled]
    finder = FactFinder(rows, probe, now, parse_history)
    if name is not None:
        rows = [row for row in rows if row.name == name]
    if ask_redis:
        probe.ask_redis(rows)
    ignored = {table: why_ignored(table) for table in tables}
    report = HostReport(jobs=[], unguarded=[])
    for row in rows:
        plan = _plan_of(row, ignored[row.table] is None, now)
        if row.locks:
            facts = finder.facts_of(row).replace(why_disabled=_why_disabled(row, ignored[row.table]))
            report.jobs.append(_job_report(plan, facts, probe, now))
        else:
            report.unguarded.append(plan)
    return report


def report_on_job(row: Row, tables: Sequence[Table]) -> JobReport:
    """A fresh look at one guarded line."""
    report = report_on(tables, Probe(), time.time(), name=row.name, ask_redis=True)
    return next(job for job in report.jobs if job.plan.row is row)


def _why_disabled(row: Row, why_table_is_ignored: Failure | None) -> str | None:
    if why_table_is_ignored:
        return f"cron ignores its table: {why_table_is_ignored}"
    return "its line is commented out" if row.is_disabled else None


def _plan_of(row: Row, is_table_loaded: bool, now: float) -> LinePlan:
    is_enabled = row.is_enabled and is_table_loaded
    return LinePlan(
        row=row,
        command=redacted(identity(row)[1]),
        is_enabled=is_enabled,
        next_run=_next_run(row.schedule, row.zone, now) if is_enabled else None,
        zone=_zone(row.zone, now),
    )


def _job_report(plan: LinePlan, facts: states.Facts, probe: Probe, now: float) -> JobReport:
    row = plan.row
    lock = probe.state_of(row)
    return JobReport(
        plan=plan,
        facts=facts,
        status=states.status_of(facts, now, zones.cron_zone(row.zone)),
        holder=lock.holder if facts.holding and isinstance(lock, Held) else None,
        skips=probe.skips_in_a_row(row) if is_fleet_job(row) else history.skips_in_a_row(list(facts.runs)),
        redis=probe.redis_answer(row),
    )


@once_per_task
def _next_run(schedule_text: str, zone: str, now: float) -> float | None:
    schedule = schedule_of(schedule_text)
    return ticks.next_tick(schedule, now, zones.cron_zone(zone)) if schedule else None


@once_per_task
def _zone(name: str, now: float) -> Zone:
    offset_at = zones.cron_zone(name)
    return Zone(name or _name_of_hosts_zone(), (offset_at(int(now)), offset_at(int(now) + _HALF_YEAR)))


def _name_of_hosts_zone() -> str:
    return os.path.realpath("/etc/localtime").partition("zoneinfo/")[2] or time.tzname[0]
