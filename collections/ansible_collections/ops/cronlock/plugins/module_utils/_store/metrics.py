"""A job's state in Prometheus's text format."""

from __future__ import annotations

import time

from .._model import history
from .._model.job import AUTO
from .._model.record import TYPE_CHECKING
from .._model.schedule import REBOOT
from .._model.timeline import share_period
from . import zones

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._model.job import Job
    from .._model.journal import Journal


OVERDUE = 0  # For a job whose schedule we should know and do not: an alert is better than silence.
ROOM_FOR_A_SLOW_RUN = 2


def render(
    job: Job, uid: int, runs: Sequence[history.Run], skips: int, applied: float = 0, journal: Journal | None = None
) -> str:
    """`applied` lets an alert give a new job time for its first launch."""
    runs = history.of_the_present(runs, time.time())
    success = history.latest(runs, (history.RAN,))
    last = history.latest(runs, history.STARTED_THE_JOB)
    gauges = [
        ("last_success_timestamp_seconds", "When the job last exited 0; 0 if never.", success.ended if success else 0),
        ("skips", "Runs skipped in a row because an earlier run was still going.", skips),
    ]
    if last:
        gauges.append(("last_duration_seconds", "How long the last run took.", max(last.ended - last.started, 0)))
        gauges.append(("last_exit_code", "The last run's exit code.", last.exit_code))
    if applied and not runs:
        gauges.append(("applied_timestamp_seconds", "When the job was applied; gone once it is launched.", applied))
    due = success_due(job, runs, journal, applied)
    if due is not None:
        gauges.append(("success_due_timestamp_seconds", "By when the job should have succeeded again.", due))
    labels = {"name": job.name, "guard": job.guard, "lock": job.lock.id, "uid": str(uid)}
    selector = ",".join(f'{name}="{_escaped(value)}"' for name, value in labels.items())
    return "".join(
        f"# HELP cronlock_{name} {meaning}\n# TYPE cronlock_{name} gauge\n"
        f"cronlock_{name}{{{selector}}} {round(value, 3)}\n"
        for name, meaning, value in gauges
    )


def success_due(job: Job, runs: Sequence[history.Run], journal: Journal | None, applied: float = 0) -> float | None:
    """When the first tick after the last success has had all its time. None for a job that has no ticks."""
    spans = journal.spans if journal else ()
    if not spans:  # A plain solo line does not tell its guard, so then it has no schedule here.
        spans = (zones.span_of(job, since=runs[0].started if runs else applied),)
    if spans[-1].schedule == REBOOT or not (spans[-1].schedule or job.name):
        return None
    if not zones.is_known_zone(spans[-1].zone):
        return OVERDUE
    timeline = zones.timeline_of(spans)
    success = history.latest(runs, (history.RAN,))
    tick = timeline.tick_after(success.ended if success else 0)
    if tick and success and job.has_one_run_a_period and len(spans) > 1:
        its_mark = success.period or timeline.mark(success.tick or timeline.latest(success.started) or 0)
        while tick and share_period(its_mark, timeline.mark(tick)):
            tick = timeline.tick_after(tick)
    if tick and job.after and not job.catch_up:  # It may start at any time until its next tick.
        tick = timeline.tick_after(tick)
    return tick + job.catch_up + _time_to_run(job, success) if tick else OVERDUE


def _time_to_run(job: Job, success: history.Run | None) -> float:
    attempt = ROOM_FOR_A_SLOW_RUN * max(success.ended - success.started, 0) if success else 0
    if job.timeout and job.timeout != AUTO:
        attempt = job.timeout
    return attempt + job.retries * (job.retry_delay + attempt)


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
