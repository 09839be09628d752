"""Where cron would start a job at other times than its guard expects."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.job import PER_LAUNCH, Job
from .._core.launches import fields_of
from .._core.text import parse_switch
from .._crontab.faults import meaning_of, schedule_of
from .._crontab.table import Row
from .schedules import shortest_gap


def risks_to_ticks(row: Row) -> Iterator[str]:
    """A launch that is taken for an earlier tick is skipped, so each of these loses runs."""
    job = row.entry
    if job is None or not job.follows_ticks:
        return
    for name in PER_LAUNCH:
        if parse_switch(row.environment.get(name, "")) is not False:
            yield f"its table sets {name}, so each launch by cron passes for a run by hand: remove that line"
    if job.is_gated:
        yield from _edits_by_hand(row, job)
    launches = schedule_of(row.launch_times)
    if launches is None:
        return
    is_cron_zone_known = row.cron_zone or row.table.dialect.is_zone_certain
    if not job.timezone and job.zone != row.cron_zone and is_cron_zone_known:
        cure = "restore it and adopt it again" if job.adopted else "run its task again"
        yield f"cron reads its schedule in {_zone(row.cron_zone)}, and its guard in {_zone(job.zone)}: {cure}"
    if job.claims_ticks and row.longest_delay > shortest_gap(launches):
        yield (
            f"RANDOM_DELAY={row.longest_delay // 60} can put a start off until after the next one is due, and runs are "
            f"then lost: set RANDOM_DELAY to {shortest_gap(launches) // 60} or less above it"
        )


def _edits_by_hand(row: Row, job: Job) -> Iterator[str]:
    if schedule_of(job.schedule) is None:
        yield f"its guard cannot tell when it is due from the schedule {job.schedule!r}: run its task again"
    elif meaning_of(row.launch_times) != meaning_of(fields_of(job)):
        yield (
            f"its line starts with {row.launch_times!r}, but its schedule {job.schedule!r} needs cron to launch its "
            f"guard at {fields_of(job)!r}: change the schedule in its task, and run that again"
        )


def _zone(name: str) -> str:
    return f"the zone {name!r}" if name else "the host's zone"
