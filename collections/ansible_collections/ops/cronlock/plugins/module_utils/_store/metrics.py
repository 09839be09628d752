"""A job's state in Prometheus's text format."""

from __future__ import annotations

from .._model import history
from .._model.errors import GuardError
from .._model.job import AUTO
from .._model.record import TYPE_CHECKING
from .._model.schedule import REBOOT, Schedule
from .._model.ticks import next_tick
from .zones import checked_zone

if TYPE_CHECKING:
    from .._model.job import Job
    from .._model.journal import Journal


OVERDUE = 0  # For a job whose schedule we should know and do not: an alert is better than silence.
ROOM_FOR_A_SLOW_RUN = 2


def render(
    job: Job, uid: int, runs: list[history.Run], skips: int, applied: float = 0, journal: Journal | None = None
) -> str:
    """`applied` lets an alert give a new job time for its first launch."""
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


def success_due(job: Job, runs: list[history.Run], journal: Journal | None, applied: float = 0) -> float | None:
    """When the first tick after the last success has had all its time. None for a job that has no ticks."""
    if journal and not job.schedule:  # A plain solo line does not tell its guard.
        job = job.replace(schedule=journal.schedule, zone=journal.zone)
    schedule = " ".join(job.schedule.lower().split())
    if schedule == REBOOT or not (schedule or job.name):
        return None
    success = history.latest(runs, (history.RAN,))
    first_seen = runs[0].started if runs else applied
    since = journal.since if journal else first_seen
    try:
        tick = next_tick(Schedule(schedule), max(since, success.ended if success else 0), checked_zone(job.own_zone))
    except GuardError:
        return OVERDUE
    return tick + job.catch_up + _time_to_run(job, success)


def _time_to_run(job: Job, success: history.Run | None) -> float:
    attempt = ROOM_FOR_A_SLOW_RUN * max(success.ended - success.started, 0) if success else 0
    if job.timeout and job.timeout != AUTO:
        attempt = job.timeout
    return attempt + job.retries * (job.retry_delay + attempt)


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
