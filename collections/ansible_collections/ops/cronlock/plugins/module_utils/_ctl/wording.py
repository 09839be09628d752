"""Times, states and runs, as cronctl words them."""

from __future__ import annotations

import time

from .._core import history, journal, states
from .._core.text import LATEST_TIME, duration
from .._guard import zones
from .screen import Cell, Style

NOTHING = "-"
_STYLE_OF_STATE: dict[str, Style] = {
    states.OK: Style.GREEN,
    journal.RUNNING: Style.CYAN,
    states.WAITING: Style.CYAN,
    states.PAUSED: Style.YELLOW,
    states.UNKNOWN: Style.YELLOW,
    states.FAILING: Style.RED,
    states.STUCK: Style.RED,
    states.MISSED: Style.RED,
    states.LOST: Style.RED,
}
# The modules' messages advise on a task's options, which are flags here.
_ADVICE = {
    "set missed: true, or give run_now -e cronlock_missed=true": "add --missed",
    ": set become: true": ": use sudo",
    ": run ops.cronlock.resume when ": ": run `cronctl resume` when ",
    "end a run with ops.cronlock.stop, or give up with ops.cronlock.resume": (
        "end a run with `cronctl stop`, or give up with `cronctl resume`"
    ),
    ": set user, or ": ": add --user, or ",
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


def state_cell(status: states.Status) -> Cell:
    return Cell(status.state, _STYLE_OF_STATE.get(status.state))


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


def for_command_line(message: str) -> str:
    for in_a_task, here in _ADVICE.items():
        message = message.replace(in_a_task, here)
    return message
