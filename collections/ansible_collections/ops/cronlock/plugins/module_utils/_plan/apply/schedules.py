"""A job's time options as a schedule that cron runs as meant, and where cron would not."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from ..._crontab.dialect import BUSYBOX, Dialect
from ..._crontab.faults import meaning_of, schedule_of
from ..._crontab.table import Row
from ..._model.job import AUTO, PER_LAUNCH, Job
from ..._model.problems import Problem, Refusal, shown
from ..._model.schedule import DAY, FIELDS, HOUR, REBOOT, WORDS, Field, Schedule, ScheduleError
from ..._model.text import parse_switch
from ..._model.ticks import TIMEOUT_MARGIN, Launches, fields_of

if TYPE_CHECKING:
    from ..._model.job import Timeout


SHORTEST_LEASE = 60
LONGEST_LEASE = 3600
# Every month has a 28th, and weekday 7 is Sunday again.
_HIGHEST_SPREAD = {"day": 28, "weekday": 6}
_SPREAD = re.compile(r"h(?:\((?P<low>\d{1,2})-(?P<high>\d{1,2})\))?(?:/(?P<step>\d{1,2}))?", re.A)


def stable_hash(*parts: str) -> int:
    return int.from_bytes(hashlib.sha256("\n".join(parts).encode(errors="surrogateescape")).digest()[:8], "big")


def resolve(text: str, seed: str) -> str:
    """The schedule to write: tidied, checked, and with each H replaced by what `seed` picks."""
    parts = re.sub(r" ?, ?", ",", " ".join(text.split())).split()
    if len(parts) == len(FIELDS) and "h" in text.lower():
        parts = [",".join(_spread(item, field, seed) for item in part.split(",")) for field, part in zip(FIELDS, parts)]
    schedule = " ".join(parts).lower()
    _check(schedule)
    return schedule


def has_h(text: str) -> bool:
    return any(_SPREAD.fullmatch(item) for item in re.split(r"[\s,]+", text.lower()))


def check_cron_reads_it_alike(job: Job, dialect: Dialect) -> None:
    """Cron never sees a gated job's schedule."""
    if job.is_gated or not dialect.is_a(BUSYBOX):
        return
    difference = busybox_difference(job.schedule)
    if difference:
        raise Refusal(f"schedule {shown(job.schedule)} is not safe here: {difference}")


def lease_for(job: Job) -> int:
    """0 leaves it to cronlock's settings."""
    schedule = schedule_of(job.schedule)
    if schedule is None:
        return 0
    if job.rerun_if_lost:  # The rerun has to wait for the lease to run out.
        return SHORTEST_LEASE
    return min(max(shortest_gap(schedule) // 2, SHORTEST_LEASE), LONGEST_LEASE)


def hours_to_keep(earlier: Iterable[Row]) -> set[int]:
    """Return those in which a tick of the job's earlier lines may still be waiting. A line never loses any."""
    hours: set[int] = set()
    for row in earlier:
        job = row.managed_job
        schedule = schedule_of(row.schedule)
        launches = schedule_of(row.launch_times)
        if job and job.late_window and schedule:
            hours |= Launches(job, schedule).hours()
        if job and job.is_launched_each_minute and launches and row.launch_times.startswith("* "):
            hours.update(launches.hours)
    return hours


def shortest_gap(schedule: Schedule) -> int:
    """At most a day."""
    return min(_gaps(schedule))


def auto_timeout_for(job: Job) -> Timeout:
    """A number where one fits every tick, on the days when clocks change too. Else the guard works it out."""
    schedule = schedule_of(job.schedule)
    if schedule is None:
        raise Refusal(f"timeout 'auto' needs a next run, and {shown(job.schedule)} has none: give a number of seconds")
    # These may start late, after a wait for Redis, a group or a retry, and a number would count from then.
    if job.claims_ticks or job.retries or job.lock_group:
        return AUTO
    gaps = _gaps(schedule)
    is_even = len(gaps) == 1 and min(gaps) <= HOUR and not schedule.is_fixed
    is_every_day = all(field == "*" for field in job.schedule.split()[2:])
    return min(gaps) - TIMEOUT_MARGIN if is_even and is_every_day else AUTO


@lru_cache(maxsize=None)
def _gaps(schedule: Schedule) -> set[int]:
    times = schedule.times_of_day()
    return {later - earlier for earlier, later in zip(times, [*times[1:], times[0] + DAY])}


def _spread(item: str, field: Field, seed: str) -> str:
    if not item.lower().startswith("h"):
        return item
    match = _SPREAD.fullmatch(item.lower())
    if match is None:
        raise Refusal(f"{field.name} {shown(item)} is not a form of H: write H, H/15, H(0-7) or H(0-29)/10")
    low = int(match["low"] or field.low)
    high = int(match["high"] or _HIGHEST_SPREAD.get(field.name, field.high))
    choices = int(match["step"] or high - low + 1)
    if not field.low <= low <= high <= field.high or not 0 < choices <= high - low + 1:
        raise Refusal(
            f"{field.name} {shown(item)} is out of range: keep it and its step within {field.low} to {field.high}"
        )
    first = low + stable_hash(seed, field.name) % choices
    last = field.high if field.name == "day" and not match["high"] else high
    return f"{first}-{last}/{choices}" if match["step"] else str(first)


@lru_cache(maxsize=None)
def _check(text: str) -> None:
    try:
        fires = text == REBOOT or Schedule(text).ever_fires()
    except ScheduleError as error:
        raise Refusal(str(error)) from error
    if not fires:
        raise Refusal(f"schedule {shown(text)} never fires, as those months have no such day: choose an earlier day")
    for field, part in zip(FIELDS, text.split()):
        span = field.high - field.low + 1
        if any(int(step) > span for step in re.findall(r"/(\d+)", part)):
            raise Refusal(f"{field.name} {shown(part)} steps out of its range: use a step of {span} or less")


def busybox_difference(text: str) -> Problem | None:
    if text == REBOOT:
        return Problem(f"{BUSYBOX.name} does not reliably run it. Start the job from a boot script")
    fields = WORDS.get(text, text).split()
    day = fields[2]
    weekday = fields[4]
    if "7" in weekday:
        return Problem(f"{BUSYBOX.name} takes weekday 7 for every day. Write 0 for Sunday")
    if "*/" in day:
        return Problem(f"{BUSYBOX.name} counts days from 0. Write 1-31 in place of the *")
    if day != "*" and weekday != "*":
        return Problem(f"{BUSYBOX.name} combines day and weekday in its own way. Set only one of them")
    return None


def risks_to_ticks(row: Row) -> Iterator[str]:
    """A launch that is taken for an earlier tick is skipped, so each of these loses runs."""
    job = row.managed_job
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
    if job.claims_ticks and not job.is_launched_each_minute and row.longest_delay > shortest_gap(launches):
        yield (
            f"RANDOM_DELAY={row.longest_delay // 60} can put a start off until after the next one is due, and runs are "
            f"then lost: set RANDOM_DELAY to {shortest_gap(launches) // 60} or less above it"
        )


def _edits_by_hand(row: Row, job: Job) -> Iterator[str]:
    if schedule_of(job.schedule) is None:
        yield f"its guard cannot tell when it is due from the schedule {job.schedule!r}: run its task again"
        return
    # Entries of format 2 launch a job with rerun_if_lost as one without, which only delays the rerun.
    fitting = (fields_of(job, hours_to_keep([row])), fields_of(job.replace(rerun_if_lost=False)))
    if meaning_of(row.launch_times) not in map(meaning_of, fitting):
        yield (
            f"its line starts with {row.launch_times!r}, but its schedule {job.schedule!r} needs cron to launch its "
            f"guard at {fields_of(job)!r}: change the schedule in its task, and run that again"
        )


def _zone(name: str) -> str:
    return f"the zone {name!r}" if name else "the host's zone"
