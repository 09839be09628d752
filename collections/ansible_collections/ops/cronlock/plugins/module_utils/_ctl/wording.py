"""Times, states and runs, as cronctl words them."""

from __future__ import annotations

import time

from .._core import history
from .._core.status import JobStatus, State
from .._core.text import LATEST_TIME, duration
from .._guard import zones
from .screen import Cell, Style

NOTHING = "-"
_STYLE_OF_STATE = {
    State.OK: Style.GREEN,
    State.RUNNING: Style.CYAN,
    State.WAITING: Style.CYAN,
    State.PAUSED: Style.YELLOW,
    State.UNKNOWN: Style.YELLOW,
}


def relative(epoch: float | None, now: float) -> str:
    if epoch is None:
        return NOTHING
    return f"in {duration(epoch - now)}" if epoch > now else f"{duration(now - epoch)} ago"


def moment(epoch: float, now: float) -> str:
    """On the host's clock, and from now."""
    zones.cron_zone()  # The process was left in some job's zone.
    on_the_clock = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(min(epoch, LATEST_TIME)))
    return f"{on_the_clock}, {relative(epoch, now)}"


def name_of(job: JobStatus) -> str:
    """Return the job's name. A hand-written line may have none, and then goes by its port or key."""
    return job.name or (job.job.lock.id if job.job else "")


def state_cell(state: State) -> Cell:
    return Cell(state.value, Style.RED if state.is_trouble else _STYLE_OF_STATE.get(state))


def result_of(run: history.Run) -> str:
    result = run.outcome.replace("_", " ")
    if run.outcome == history.FAILED:
        result += f" (exit {run.exit_code})"
    if run.attempts > 1:
        result += f" after {run.attempts} attempts"
    if run.count > 1:
        result += f", {run.count} times"
    return result


def time_taken(run: history.Run) -> str:
    if run.outcome not in history.STARTED_THE_JOB:
        return NOTHING
    seconds = max(run.ended - run.started, 0)
    return f"{seconds:.1f} s" if seconds < 10 else duration(seconds)
