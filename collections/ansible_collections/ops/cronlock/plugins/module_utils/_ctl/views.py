"""The pages of `list`, `show`, `pause`, `resume` and `verify`."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from .._core import history
from .._core.job import Job
from .._core.options import YAML_OPTIONS
from .._core.secrets import redacted
from .._core.status import JobStatus, State, describe_pauses
from .._refusal import ERROR
from .._tasks.pause import Outcome
from .._tasks.verify import Verdict
from .screen import Cell, Screen, Style, headings
from .wording import NOTHING, moment, name_of, relative, result_of, state_cell, time_taken

# The other columns of the list say all that the reasons for these would.
_PLAIN_STATES = (State.OK, State.NEVER_RUN, State.FAILING)
_LONGEST_NAME_IN_LIST = 60


def show_list(screen: Screen, jobs: Sequence[JobStatus]) -> None:
    now = time.time()
    heading = headings("JOB", "USER", "STATE", "LAST RUN", "NEXT RUN", "DETAIL")
    screen.table([heading, *(_list_row(job, now) for job in jobs)])


def show_job(screen: Screen, job: JobStatus) -> None:
    now = time.time()
    state = state_cell(job.state)
    screen.line(name_of(job), Style.BOLD)
    screen.table(
        [
            [Cell("  State:"), Cell(f"{state.text}: {job.reason}", state.style)],
            *([Cell(f"  {label}:"), Cell(text)] for label, text in _facts_about(job, now)),
        ]
    )
    if job.runs:
        screen.line()
        heading = headings("ENDED", "RESULT", "TOOK", "HOST", "NOTE")
        screen.table([heading, *(_history_row(run, now) for run in reversed(job.runs))])


def show_paused(screen: Screen, outcome: Outcome) -> None:
    now = time.time()
    rows = []
    for row, pauses in outcome.pauses.items():
        state = describe_pauses(pauses, now) if pauses else "not paused"
        if row.is_disabled:
            state = "disabled, and left so"
        rows.append([Cell(row.name), Cell(row.user), Cell(state)])
    screen.table(rows)


def show_resumed(screen: Screen, outcome: Outcome) -> None:
    rows = []
    for row, pauses in outcome.pauses.items():
        if pauses:
            state = Cell("still paused", Style.YELLOW)
        elif row.pauses:
            state = Cell("resumed", Style.GREEN)
        else:
            state = Cell("was not paused")
        rows.append([Cell(row.name), Cell(row.user), state])
    screen.table(rows)


def show_verdict(screen: Screen, verdict: Verdict) -> None:
    for problem in verdict.problems:
        style = Style.RED if problem.severity == ERROR else Style.YELLOW
        screen.table([[Cell(f"{problem.severity}:".ljust(8), style), Cell(problem.at_prompt)]])
    if not verdict.errors:
        screen.line(f"no errors in {verdict.guarded_jobs} guarded jobs", Style.GREEN)


def _list_row(job: JobStatus, now: float) -> list[Cell]:
    name = name_of(job)
    if len(name) > _LONGEST_NAME_IN_LIST:  # Else one job would push every line off the screen.
        name = f"{name[:_LONGEST_NAME_IN_LIST]}..."
    last_run = job.last_run
    return [
        Cell(name),
        Cell(job.user),
        state_cell(job.state),
        Cell(relative(last_run.ended, now) if last_run else NOTHING),
        Cell(relative(job.next_run, now)),
        Cell(_detail_of(job, last_run)),
    ]


def _detail_of(job: JobStatus, last_run: history.Run | None) -> str:
    if job.state not in _PLAIN_STATES:
        return job.reason
    if last_run is None:
        return ""
    return f"took {time_taken(last_run)}" if last_run.outcome == history.RAN else result_of(last_run)


def _facts_about(job: JobStatus, now: float) -> Iterator[tuple[str, str]]:
    yield "Command", job.command
    yield "User", job.user
    yield "Schedule", f"{job.schedule} ({job.timezone})"
    yield "Next run", moment(job.next_run, now) if job.next_run else NOTHING
    yield "Last success", moment(job.last_success, now) if job.last_success else NOTHING
    lock = f"{job.lock_kind}, {job.lock_name}"
    yield "Lock", f"{lock}, in Redis at {job.redis}" if job.redis else lock
    if job.holder:
        yield "Holder", str(job.holder)
    if job.skips:
        yield "Skipped", f"{job.skips} in a row"
    if job.job:
        yield "Settings", ", ".join(_settings_of(job.job)) or "the defaults"
    yield "Entry", f"{job.file} line {job.line}"


def _settings_of(job: Job) -> Iterator[str]:
    """Those that differ from the defaults, under their names in YAML."""
    plain = Job(guard=job.guard, port=job.port, key=job.key)
    for option in YAML_OPTIONS:
        value = getattr(job, option.name)
        if value != getattr(plain, option.name):
            yield f"{option.name}: {'true' if value is True else redacted(option.kind.to_flag(value))}"
    if job.ping:
        yield "ping: true"
    if job.job_set:
        yield f"job_set: {job.job_set}"


def _history_row(run: history.Run, now: float) -> list[Cell]:
    is_ordinary = run.outcome in (history.RAN, history.SKIPPED, history.RAN_ELSEWHERE)
    return [
        Cell(moment(run.ended, now)),
        Cell(result_of(run), None if is_ordinary else Style.RED),
        Cell(time_taken(run)),
        Cell(run.host),
        Cell(run.note),
    ]
