"""One row for each job, however many hosts have it, with its strip of marks, and the verdict on them all."""

from __future__ import annotations

import enum
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._model import history, ledger
from ...module_utils._model.history import RAN_ELSEWHERE, Run
from ...module_utils._model.ledger import Tick
from ...module_utils._model.problems import ERROR, WARNING
from ...module_utils._model.status import JobStatus, State
from .._terminal import counted, moment
from .fleet_jobs import fleet_jobs_among, hosts_of
from .hosts import Host
from .report import Report

_MOST_MARKS = 10
_MOST_HOSTS_NAMED = 2

_TALLEST = 16  # Pixels.
_SHORTEST = 3
_CAPTIONS = {
    ledger.RUNNING: "now",
    ledger.WAITING: "wait",
    ledger.MISSED: "miss",
    ledger.BLOCKED: "miss",
    ledger.PAUSED: "off",
    ledger.UNKNOWN: "?",
}


@dataclass(frozen=True)
class JobRow:
    label: str
    lines: Sequence[JobStatus]  # Worst first.

    @property
    def worst(self) -> JobStatus:
        return self.lines[0]

    @property
    def state(self) -> State:
        return self.worst.state

    @property
    def hosts(self) -> list[str]:
        return hosts_of(self.lines)

    @property
    def hosts_in_state(self) -> list[str]:
        return hosts_of(line for line in self.lines if line.state is self.state)

    @property
    def where_in_state(self) -> str:
        """As in "on 7 of 50", and empty if on all. Every host reports a fleet job's run, so that names its holder."""
        worst = self.worst
        if worst.is_fleet_job and worst.is_enabled and worst.holder and worst.holder.host:
            return f"on {worst.holder.host}"
        if worst.is_fleet_job and worst.state is State.FAILING and worst.last_run:
            return f"on {worst.last_run.host}"
        in_state = self.hosts_in_state
        if len(in_state) == len(self.hosts):
            return ""
        return f"on {len(in_state)} of {len(self.hosts)}"

    @property
    def where(self) -> str:
        hosts = sorted(self.hosts)
        takes_turns = all(line.is_fleet_job for line in self.lines)
        if len(hosts) <= _MOST_HOSTS_NAMED:
            return (" or " if takes_turns else " and ").join(hosts)
        return f"{'one' if takes_turns else 'each'} of {counted(len(hosts), 'host')}"

    @property
    def locks(self) -> list[str]:
        return sorted({line.lock_kind for line in self.lines})

    @property
    def guarded(self) -> list[JobStatus]:
        return [line for line in self.lines if line.job]

    @property
    def ticks(self) -> list[Tick]:
        """Oldest first. A fleet job has one ledger; any other has one on each host, and this is the worst host's."""
        recorded = [line for line in self.guarded if line.ticks or line.runs]
        if recorded and recorded[0].is_fleet_job:
            return recent_ticks([line for line in recorded if line.is_fleet_job])
        strips = [recent_ticks([line]) for line in recorded if line.state is recorded[0].state]
        return max(strips, key=_count_of_trouble, default=[])

    @property
    def next_run(self) -> float | None:
        return min((line.next_run for line in self.lines if line.next_run), default=None)

    @property
    def last_failure_output(self) -> Run | None:
        """The latest, but that of a host which is still failing goes before that of one which has recovered."""
        kept = [(line.state.is_trouble, line.last_failure_output) for line in self.guarded if line.last_failure_output]
        return max(kept, key=lambda found: (found[0], found[1].ended))[1] if kept else None


def recent_ticks(lines: Sequence[JobStatus]) -> list[Tick]:
    """Oldest first. Hosts are asked at different moments, and each knows its own runs, so the best informed counts."""
    ticks = [tick for line in lines for tick in line.ticks or ()]
    if not ticks:  # As for @reboot.
        ticks = [_as_tick(run) for line in lines for run in line.runs if run.outcome != RAN_ELSEWHERE]
    ticks.sort(key=lambda tick: (tick.tick, len(tick.runs), tick.outcome != ledger.UNKNOWN))
    return list({tick.tick: tick for tick in ticks}.values())[-_MOST_MARKS:]


def _count_of_trouble(ticks: Sequence[Tick]) -> int:
    return sum(shape_of(tick) in (Shape.BAD, Shape.BARRED) for tick in ticks)


def _as_tick(run: Run) -> Tick:
    outcome: str = ledger.MISSED if run.outcome in history.COULD_NOT_START else run.outcome
    outcome = ledger.LOST if run.outcome == history.LOCK_LOST else outcome
    return Tick(tick=int(run.started), outcome=outcome, reason=run.note, runs=(run,))


def rows_of(hosts: Sequence[Host]) -> list[JobRow]:
    """Worst first. A line that runs a fleet job outside its lock is in that job's row."""
    lines = [line for host in hosts for line in host.jobs]
    rows = []
    placed: set[JobStatus] = set()
    for job in fleet_jobs_among(lines):
        own_lines = [line for line in (*job.copies, *job.outside_lock) if line not in placed]
        placed.update(own_lines)
        rows.append(_row(job.label, own_lines))

    alike: dict[tuple[str, str], list[JobStatus]] = defaultdict(list)
    for line in lines:
        if line not in placed:
            alike[line.label, line.user].append(line)
    rows += [_row(label, own_lines) for (label, user), own_lines in alike.items()]
    return sorted(rows, key=lambda row: (row.state.rank, -len(row.hosts_in_state), row.label))


def count_states(rows: Sequence[JobRow]) -> Counter[State]:
    return Counter(row.state for row in rows)


def _row(label: str, lines: Sequence[JobStatus]) -> JobRow:
    return JobRow(label, sorted(lines, key=lambda line: line.state.rank))


class Shape(enum.Enum):
    """Each value is the letter that stands for it in a terminal."""

    GOOD = "+"
    BAD = "X"
    SKIP = "-"
    BARRED = "!"  # It should have started, and did not.
    OPEN = "?"  # It is not over, or not known.


@dataclass(frozen=True)
class Mark:
    shape: Shape
    height: int
    caption: str
    description: str


def shape_of(tick: Tick) -> Shape:
    if tick.outcome == ledger.RAN:
        return Shape.GOOD
    if tick.outcome in ledger.FAILURES:
        return Shape.BAD
    if tick.outcome in (ledger.SKIPPED, ledger.PAUSED, ledger.SUPERSEDED):
        return Shape.SKIP
    return Shape.OPEN if tick.outcome in (ledger.RUNNING, ledger.WAITING, ledger.UNKNOWN) else Shape.BARRED


def marks_of(ticks: Sequence[Tick]) -> list[Mark]:
    """The longest run is the tallest. Below a second, differences are noise."""
    longest = max([1.0, *(tick.last_start.duration for tick in ticks if tick.last_start)])
    marks = []
    for tick in ticks:
        share = tick.last_start.duration / longest if tick.last_start else 0
        height = _SHORTEST + round(share * (_TALLEST - _SHORTEST))
        marks.append(Mark(shape_of(tick), height, _caption(tick), describe_tick(tick)))
    return marks


def describe_tick(tick: Tick) -> str:
    run = tick.last_start
    where = f" on {run.host}" if run else ""
    parts = [f"{moment(tick.tick)}{where}: {tick.outcome.replace('_', ' ')}"]
    if run and shape_of(tick) is Shape.BAD:
        parts.append(f"exit {run.exit_code}")
    if tick.reason:
        parts.append(tick.reason)
    return ", ".join(parts)


def brief_duration(seconds: float) -> str:
    """At most four letters, to fit under a mark."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 1.6 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:.0f}s" if seconds >= 1 else "<1s"


def _caption(tick: Tick) -> str:
    if tick.last_start and shape_of(tick) is not Shape.OPEN:
        return brief_duration(tick.last_start.duration)
    return _CAPTIONS.get(tick.outcome, "skip")


class Level(enum.Enum):
    BAD = "bad"
    DOUBTFUL = "doubtful"
    GOOD = "good"


@dataclass(frozen=True)
class Verdict:
    level: Level
    headline: str
    detail: str


def verdict_of(report: Report, rows: Sequence[JobRow]) -> Verdict:
    errors = report.count(ERROR)
    warnings = report.count(WARNING)
    in_trouble = sum(row.state.is_trouble for row in rows)
    unknown = sum(row.state is State.UNKNOWN for row in rows)

    findings = []
    if report.unreachable:
        findings.append(f"{counted(len(report.unreachable), 'host')} unreachable")
    if in_trouble:
        findings.append(f"{counted(in_trouble, 'job')} in trouble")
    if unknown:
        findings.append(f"{counted(unknown, 'job')} in an unknown state")
    if errors:
        findings.append(counted(errors, "error"))
    if warnings:
        findings.append(counted(warnings, "warning"))

    detail = _what_was_seen(report, rows)
    if errors or in_trouble:
        return Verdict(Level.BAD, f"Not all right: {', '.join(findings)}", detail)
    if findings:
        return Verdict(Level.DOUBTFUL, f"Needs a look: {', '.join(findings)}", detail)
    return Verdict(Level.GOOD, "No problems found", detail)


def _what_was_seen(report: Report, rows: Sequence[JobRow]) -> str:
    seen = f"{counted(len(rows), 'job')} on {counted(len(report.hosts), 'host')}, at {moment(report.time)} UTC."
    unrecorded = sum(not row.guarded for row in rows)
    if unrecorded:
        return f"{seen} Nothing records the runs of {unrecorded} of them."
    return seen
