"""The audit as one HTML page, with nothing to fetch. Only its filter needs the script."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from ...module_utils._model.history import Run
from ...module_utils._model.ledger import Tick
from ...module_utils._model.problems import Problem
from ...module_utils._model.status import JobStatus, State
from ...module_utils._model.text import printable
from .._terminal import counted, moment, named, time_until
from .fleet_jobs import hosts_of
from .prospects import candidates_headline
from .report import Report
from .rows import JobRow, count_states, marks_of, recent_ticks, rows_of, verdict_of
from .timeline import StartTimes

_PROBLEMS_IN_VIEW = 6  # So that the first screen still has room for the worst jobs.

_MOST_STRIPS = 8
_LONGEST_OUTPUT = 4000
_NOTHING_TO_EXPLAIN = (State.OK, State.NEVER_RUN)
_REASON_WITHOUT_GUARD = {
    State.UNGUARDED: "nothing keeps its runs from overlapping, or records them",
    State.LOCKED: "flock locks it on this host, and nothing records its runs",
}


def render(report: Report) -> str:
    rows = rows_of(report.hosts)
    script = _read("filter.js")
    return _template().render(
        report=report,
        verdict=verdict_of(report, rows),
        problems_in_view=_PROBLEMS_IN_VIEW,
        rows=rows,
        states=count_states(rows),
        timeline=StartTimes(report.hosts, report.time),
        style=Markup(_read("page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        candidates_headline=candidates_headline,
        counted=counted,
        definitions=definitions_of,
        kinds=_count_kinds,
        last_lines=last_lines,
        marks=marks_of,
        moment=moment,
        named=named,
        standings=standings_of,
        time_until=time_until,
    )
    return environment.from_string(_read("page.html.j2"))


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _without_control_characters(value: object) -> object:
    """Escaping leaves these alone. They can reverse the text around them, or act on a terminal that shows the file."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return printable(value.expandtabs(1))
    return value


def _count_kinds(problems: Sequence[Problem]) -> str:
    kinds = Counter(problem.kind.replace("_", " ") for problem in problems)
    return ", ".join(f"{count} {kind}" for kind, count in kinds.items())


@dataclass(frozen=True)
class Standing:
    """How a job is doing on some hosts."""

    state: State
    hosts: list[str]
    reasons: Sequence[str]
    ticks: Sequence[Tick]  # Empty where the row's own strip says it all.


@dataclass(frozen=True)
class Definition:
    """How some hosts have written a job."""

    line: JobStatus  # The first of them.
    hosts: list[str]


def standings_of(row: JobRow, now: float) -> list[Standing]:
    """Worst first. The first few hosts that have a history of their own show it."""
    with_own_runs = [line for line in row.guarded if (line.ticks or line.runs) and not line.is_fleet_job]
    drawn = with_own_runs[:_MOST_STRIPS] if len(row.lines) > 1 else []
    standings = [Standing(line.state, [line.host], _reasons(line, now), recent_ticks([line])) for line in drawn]

    alike: dict[tuple[State, tuple[str, ...]], list[JobStatus]] = defaultdict(list)
    for line in row.lines:
        if line not in drawn:
            is_one_of_many = len(drawn) == _MOST_STRIPS and line.state in _NOTHING_TO_EXPLAIN
            alike[line.state, () if is_one_of_many else _reasons(line, now)].append(line)
    standings += [Standing(state, hosts_of(lines), reasons, ticks=[]) for (state, reasons), lines in alike.items()]
    return sorted(standings, key=lambda standing: standing.state.rank)


def definitions_of(row: JobRow) -> list[Definition]:
    alike: dict[tuple[object, ...], list[JobStatus]] = defaultdict(list)
    for line in row.lines:
        alike[line.schedule, line.utc_offsets, line.user, line.lock_name, line.command, line.file].append(line)
    return [Definition(lines[0], hosts_of(lines)) for lines in alike.values()]


def last_lines(output: Run) -> list[str]:
    text = (output.output or "")[-_LONGEST_OUTPUT:]
    lines = text.rstrip("\n").expandtabs().split("\n")
    return ["[...]", *lines] if output.is_output_cut or text != output.output else lines


def _reasons(line: JobStatus, now: float) -> tuple[str, ...]:
    if line.is_paused:
        return tuple(f"paused {pause.describe(now)}" for pause in line.pauses)
    if not line.job:
        return (_REASON_WITHOUT_GUARD.get(line.state, "cron does not start it"),)
    if line.skips:
        return line.reason, f"{counted(line.skips, 'skip')} in a row"
    return (line.reason,)
