"""The audit for the terminal: the verdict, the problems, one line for each job, and what could be done next."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.problems import Problem
from ...module_utils._model.text import aligned, printable
from .._terminal import counted, named, shortened, time_until
from .prospects import FleetForecast, SameCommand, candidates_headline
from .report import Report
from .rows import JobRow, brief_duration, count_states, rows_of, shape_of, verdict_of

_MOST_PROBLEMS = 25
_MOST_JOBS = 40
_MOST_PROSPECTS = 5
_WIDEST_CELL = 32
_WIDEST_COMMAND = 60
_WIDEST_PROBLEM = 500
_HEADINGS = ("STATE", "JOB", "RUNS ON", "RECENT", "TOOK", "NEXT")


def render(report: Report) -> str:
    rows = rows_of(report.hosts)
    verdict = verdict_of(report, rows)
    parts = [
        [verdict.headline, verdict.detail],
        _problem_lines(report.problems),
        _job_lines(rows, report.time),
        _forecast_lines(report.forecast),
        _candidate_lines(report.candidates),
    ]
    return "\n\n".join("\n".join(printable(line) for line in lines) for lines in parts if lines)


def _problem_lines(problems: Sequence[Problem]) -> list[str]:
    lines = []
    for problem in problems[:_MOST_PROBLEMS]:
        line = f"{problem.severity.upper()} [{named(problem.hosts)}] {problem.message}"
        lines.append(shortened(line, _WIDEST_PROBLEM))
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"and {len(problems) - _MOST_PROBLEMS} more in the report")
    return lines


def _job_lines(rows: Sequence[JobRow], now: float) -> list[str]:
    if not rows:
        return []
    lines = aligned([_HEADINGS, *(_cells(row, now) for row in rows[:_MOST_JOBS])])
    others = rows[_MOST_JOBS:]
    if others:
        states = ", ".join(f"{count} {state.in_audit}" for state, count in count_states(others).items())
        lines.append(f"and {len(others)} more in the report: {states}")
    return lines


def _forecast_lines(forecast: FleetForecast | None) -> list[str]:
    if forecast is None:
        return []
    lines = []
    for left in forecast.left:
        first, *others = left.commands
        what = counted(len(left.lines), "line") if others else shortened(first.command, _WIDEST_COMMAND)
        lines.append(shortened(f"leaves {what}: {left.reason}", _WIDEST_PROBLEM))
    return [f"{forecast.headline}.", *_first_few(lines)]


def _candidate_lines(candidates: Sequence[SameCommand]) -> list[str]:
    if not candidates:
        return []
    lines = [f"[{named(each.hosts)}] {shortened(each.command, _WIDEST_COMMAND)}" for each in candidates]
    return [f"{candidates_headline(candidates)}. Where one run would do, use guard: cronlock.", *_first_few(lines)]


def _first_few(lines: Sequence[str]) -> list[str]:
    shown = [f"  {line}" for line in lines[:_MOST_PROSPECTS]]
    if len(lines) > _MOST_PROSPECTS:
        shown.append(f"  and {len(lines) - _MOST_PROSPECTS} more in the report")
    return shown


def _cells(row: JobRow, now: float) -> list[str]:
    ticks = row.ticks
    started = [tick.last_start for tick in ticks if tick.last_start]
    cells = [
        f"{row.state.in_audit} {row.where_in_state}".rstrip(),
        row.label,
        row.where,
        "".join(shape_of(tick).value for tick in ticks),
        brief_duration(started[-1].duration) if started else "",
        time_until(row.next_run, now) if row.next_run else "",
    ]
    return [shortened(cell, _WIDEST_CELL) for cell in cells]
