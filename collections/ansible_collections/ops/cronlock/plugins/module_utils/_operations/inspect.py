"""What there is to know of each job on a host: when it runs, who holds its lock, and how its runs went."""

from __future__ import annotations

import hmac
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from .._crontab.adopted import identity
from .._crontab.calls import FLOCK
from .._crontab.faults import schedule_of
from .._crontab.table import SYSTEM_TABLE, Row, Table, cron_file_place, is_system_file, rows_in
from .._crontab.variables import may_be_secret, variables_of_job
from .._host.cron.packages import owned_by_packages
from .._host.cron.tables import Crontabs
from .._host.inspect.facts import FactFinder
from .._host.inspect.fleet import is_fleet_job
from .._host.inspect.probe import STATE_DEPTH, Probe
from .._host.install import launchers
from .._host.install.records import last_failure, last_output
from .._host.install.secret_files import secret_env_of
from .._model import history, states, ticks
from .._model.holders import KeyStatus
from .._model.problems import Problem, Refusal
from .._model.secrets import HIDDEN, redacted
from .._model.status import Forecast, JobStatus, Kind, state_without_guard
from .._store import zones
from .adopt import adoption_of, default_request
from .prepare import require_runnable, why_ignored
from .results import Params, Result
from .verify import problems_of

_HALF_YEAR = 183 * 86400


def info(params: Params, check_mode: bool) -> Result:
    began = time.time()
    crontabs = Crontabs()
    tables = crontabs.read_all(cron_file_place(name) for name in params["cron_files"])
    rows = [row for row in lines_of(tables) if params["name"] in (None, row.name)]
    length = max(params["history"], 0)
    most_ticks = max(params["ticks"], 0)
    probe = Probe(depth=depth_for(length, most_ticks))
    if params["ask_redis"]:
        probe.ask_redis(rows)
    survey = Survey(tables, probe, params["salt"] or "")
    foreseen = forecasts(crontabs, tables) if params["forecast"] else {}
    result: Result = {"changed": False, "jobs": [], "unguarded": []}
    for row in rows:
        status = survey.status_of(row, most_ticks)
        status = replace(status, runs=status.runs[-length:] if length else (), forecast=foreseen.get(row))
        if params["output"]:
            status = with_outputs(status, row)
        result["jobs" if status.job else "unguarded"].append(status.to_dict())
    if params["verify"]:
        result["problems"] = [problem.to_dict() for problem in problems_of(crontabs, tables, probe)]
    else:
        result["warnings"] = crontabs.unreadable
    result["host"] = {"name": os.uname().nodename, "cron": crontabs.dialect.name, "clock": [began, time.time()]}
    return result


def depth_for(runs: int, ticks: int) -> int:
    """Return how many launches to read, for so many runs and ticks. A tick may have had more than one."""
    return max(runs, 2 * ticks) + STATE_DEPTH


class Survey:
    """One look at a host, to answer for any of its lines. `probe` must have asked Redis about those."""

    def __init__(self, tables: Sequence[Table], probe: Probe, salt: str = "") -> None:
        self.now = time.time()
        self._probe = probe
        self._salt = salt
        self._finder = FactFinder(lines_of(tables), probe, self.now)
        self._why_ignored = lru_cache(maxsize=None)(why_ignored)

    def status_of(self, row: Row, most_ticks: int = 0) -> JobStatus:
        is_enabled = row.is_enabled and self._why_ignored(row.table) is None
        uses_flock = bool(row.calls) and row.calls[0].guard == FLOCK
        status = JobStatus(
            name=row.name,
            user=row.user,
            schedule=row.schedule,
            command=redacted(identity(row).command),
            file=row.table.path,
            line=row.index + 1,
            timezone=row.zone or _name_of_hosts_zone(),
            utc_offsets=_utc_offsets(row.zone, self.now),
            next_run=_next_run(row.schedule, row.zone, self.now) if is_enabled else None,
            is_enabled=is_enabled,
            is_paused=row.is_paused,
            pauses=row.pauses,
            uses_flock=uses_flock,
            state=state_without_guard(is_enabled, row.is_paused, uses_flock),
        )
        return self._with_redis(self._with_runs(status, row, most_ticks), row) if row.locks else status

    def facts_of(self, row: Row) -> states.Facts:
        ignored = self._why_ignored(row.table)
        if ignored:
            return self._finder.facts_of(row).replace(why_disabled=f"cron ignores its table: {ignored}")
        return self._finder.facts_of(row).replace(why_disabled="its line is commented out" if row.is_disabled else None)

    def _with_runs(self, status: JobStatus, row: Row, most_ticks: int) -> JobStatus:
        facts = self.facts_of(row)
        judgment = states.judge(facts)
        ledger = facts.ledger
        runs = tuple(run for run in ledger.evidence.runs if run is not facts.vanished)
        success = ledger.last_success()
        return replace(
            status,
            job=facts.job,
            kind=_kind_of(row),
            entry=redacted(row.text),
            variables=_shown_variables(row, self._salt),
            pauses=facts.pauses,
            is_paused=bool(facts.pauses) and not row.is_disabled,
            next_run=None if facts.pauses else status.next_run,
            state=judgment.state,
            reason=judgment.reason,
            holder=facts.holder,
            skips=self._probe.skips_in_a_row(row) if is_fleet_job(row) else history.skips_in_a_row(runs),
            is_stuck=facts.is_stuck,
            runs=runs,
            ticks=tuple(reversed(list(islice(ledger.ticks(), most_ticks)))) if most_ticks else None,
            last_run=ledger.last_run(),
            last_success=success.ended if success else None,
        )

    def _with_redis(self, status: JobStatus, row: Row) -> JobStatus:
        answer = self._probe.redis_answer(row)
        if answer is None:
            return status
        if isinstance(answer.status, KeyStatus):
            return replace(
                status, redis=answer.redis, redis_server=answer.status.server, last_tick=answer.status.last_tick
            )
        return replace(status, redis=answer.redis, redis_error=str(answer.status))


def facts_of_each(rows: Sequence[Row], tables: Sequence[Table], depth: int = STATE_DEPTH) -> dict[Row, states.Facts]:
    """Take a fresh look at those guarded lines."""
    if not rows:
        return {}
    probe = Probe(depth=depth)
    probe.ask_redis(rows)
    survey = Survey(tables, probe)
    return {row: survey.facts_of(row) for row in rows}


def facts_of(row: Row, tables: Sequence[Table], depth: int = STATE_DEPTH) -> states.Facts:
    return facts_of_each([row], tables, depth)[row]


def lines_of(tables: Sequence[Table]) -> list[Row]:
    """Return the lines worth a report. One that is commented out counts only if it is ours."""
    return [row for row in rows_in(tables) if row.managed_job or row.is_enabled]


def with_outputs(status: JobStatus, row: Row) -> JobStatus:
    return replace(status, has_outputs=True, last_output=last_output(row), last_failure_output=last_failure(row))


def _kind_of(row: Row) -> Kind:
    if row.managed_job is None:
        return Kind.HAND_WRITTEN
    return Kind.ADOPTED if row.is_adopted else Kind.MANAGED


def _shown_variables(row: Row, salt: str) -> dict[str, str]:
    """Hide the secrets. With a salt each has a fingerprint, by which hosts that have that salt can be compared."""
    variables = {**variables_of_job(row), **secret_env_of(row)}
    for name, value in variables.items():
        if may_be_secret(name, value):
            fingerprint = hmac.new(salt.encode(), os.fsencode(value), "sha256").hexdigest()[:8]
            variables[name] = f"{HIDDEN} {fingerprint}" if salt else HIDDEN
    return variables


@lru_cache(maxsize=None)
def _next_run(schedule_text: str, zone: str, now: float) -> float | None:
    schedule = schedule_of(schedule_text)
    return ticks.next_tick(schedule, now, zones.cron_zone(zone)) if schedule else None


@lru_cache(maxsize=None)
def _utc_offsets(zone: str, now: float) -> tuple[int, int]:
    offset_at = zones.cron_zone(zone)
    return offset_at(int(now)), offset_at(int(now) + _HALF_YEAR)


@lru_cache(maxsize=None)
def _name_of_hosts_zone() -> str:
    return os.path.realpath("/etc/localtime").partition("zoneinfo/")[2] or zones.on_hosts_clock(time.time()).tm_zone


def forecasts(crontabs: Crontabs, tables: Sequence[Table]) -> dict[Row, Forecast]:
    packaged = owned_by_packages(table.path for table in tables if not table.owner)
    open_rows = [row for row in rows_in(tables) if _is_open_to_adoption(row)]
    try:
        left = _lines_left(crontabs, [table for table in tables if _is_read_by_cron(table)])
    except Refusal as refusal:
        left = dict.fromkeys(open_rows, f"adoption would fail on this host: {refusal}")
    left.update((row, "cron does not read its file") for row in open_rows if not _is_read_by_cron(row.table))
    foreseen = {}
    for row in rows_in(tables):
        is_taken = row not in left if _is_open_to_adoption(row) else None
        foreseen[row] = Forecast(_is_packaged(row, packaged), is_taken, redacted(left.get(row, "")))
    return foreseen


def _is_packaged(row: Row, packaged: frozenset[str] | Problem) -> bool | None:
    """Whether a package owns the line. None if that cannot be told."""
    if row.table.owner or (row.managed_job and not row.is_adopted):
        return False
    if row.table.path == SYSTEM_TABLE:  # Cron's package ships it with only these, and people add their own.
        return "run-parts" in row.written
    return None if isinstance(packaged, Problem) else row.table.path in packaged


def _is_open_to_adoption(row: Row) -> bool:
    return row.is_enabled and not row.managed_job


def _is_read_by_cron(table: Table) -> bool:
    return bool(table.owner) or is_system_file(table.path)


def _lines_left(crontabs: Crontabs, tables: Sequence[Table]) -> dict[Row, str]:
    request = default_request(launchers.layout_for(None).bin_dir)
    plan = adoption_of(tables, request, crontabs)
    require_runnable([row for change in plan.changes for row in change.after.rows if row.is_adopted], crontabs)
    left = dict(plan.skipped_lines)
    for table, failure in plan.skipped_tables.items():
        left.update(dict.fromkeys(table.rows, f"its whole file is left, as {failure}"))
    return left
