"""What an opened row shows. Hosts with the same to say share a line, which keeps the page of a large fleet small."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._core.history import Run
from ...module_utils._core.status import JobStatus, State
from .fleet_jobs import hosts_of
from .rows import JobRow, recent_runs
from .wording import counted

_MOST_STRIPS = 8
_LONGEST_OUTPUT = 4000
_NOTHING_TO_EXPLAIN = (State.OK, State.NEVER_RUN)
_REASON_WITHOUT_GUARD = {
    State.UNGUARDED: "nothing keeps its runs from overlapping, or records them",
    State.LOCKED: "flock locks it on this host, and nothing records its runs",
}


@dataclass(frozen=True)
class Standing:
    """How a job is doing on some hosts."""

    state: State
    hosts: list[str]
    reasons: Sequence[str]
    runs: Sequence[Run]  # Empty where the row's own strip says it all.


@dataclass(frozen=True)
class Definition:
    """How some hosts have written a job."""

    line: JobStatus  # The first of them.
    hosts: list[str]


def standings_of(row: JobRow, now: float) -> list[Standing]:
    """Worst first. The first few hosts that have a history of their own show it."""
    with_own_runs = [line for line in row.guarded if line.runs and not line.is_fleet_job]
    drawn = with_own_runs[:_MOST_STRIPS] if len(row.lines) > 1 else []
    standings = [Standing(line.state, [line.host], _reasons(line, now), recent_runs([line])) for line in drawn]

    alike: dict[tuple[State, tuple[str, ...]], list[JobStatus]] = defaultdict(list)
    for line in row.lines:
        if line not in drawn:
            is_one_of_many = len(drawn) == _MOST_STRIPS and line.state in _NOTHING_TO_EXPLAIN
            alike[line.state, () if is_one_of_many else _reasons(line, now)].append(line)
    standings += [Standing(state, hosts_of(lines), reasons, runs=[]) for (state, reasons), lines in alike.items()]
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
