"""A job's time options as a schedule that cron runs as meant. This package, private to the collection, does no I/O."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache

from .._crontab.dialect import BUSYBOX, Dialect
from .._crontab.entry import AUTO
from .._crontab.faults import schedule_of
from .._guard.schedule import DAY, FIELDS, HOUR, REBOOT, Field, Schedule, ScheduleError
from .._guard.ticks import TIMEOUT_MARGIN
from .._refusal import Refusal, shown

SHORTEST_LEASE, LONGEST_LEASE = 60, 3600
# Every month has a 28th, and weekday 7 is Sunday again.
_HIGHEST_SPREAD = {"day": 28, "weekday": 6}
_SPREAD = re.compile(r"h(?:\((?P<low>\d{1,2})-(?P<high>\d{1,2})\))?(?:/(?P<step>\d{1,2}))?", re.A)


def stable_hash(*parts: str) -> int:
    return int.from_bytes(hashlib.sha256("\n".join(parts).encode(errors="surrogateescape")).digest()[:8], "big")


def resolve(text: str, seed: str, dialect: Dialect) -> str:
    """The schedule to write: tidied, checked, and with each H replaced by what `seed` picks."""
    parts = re.sub(r" ?, ?", ",", " ".join(text.split())).split()
    if len(parts) == len(FIELDS) and "h" in text.lower():
        parts = [",".join(_spread(item, field, seed) for item in part.split(",")) for field, part in zip(FIELDS, parts)]
    schedule = " ".join(parts).lower()
    _check(schedule, dialect)
    return schedule


def lease_for(text: str) -> str:
    schedule = schedule_of(text)
    return str(min(max(shortest_gap(schedule) // 2, SHORTEST_LEASE), LONGEST_LEASE)) if schedule else ""


def shortest_gap(schedule: Schedule) -> int:
    """At most a day."""
    return min(_gaps(schedule))


def auto_timeout_for(text: str) -> str:
    """A number where one fits every tick, on the days when clocks change too. Else the guard works it out."""
    schedule = schedule_of(text)
    if schedule is None:
        raise Refusal(f"timeout 'auto' needs a next run, and {shown(text)} has none: give a number of seconds")
    gaps = _gaps(schedule)
    is_even = len(gaps) == 1 and min(gaps) <= HOUR and not schedule.is_fixed
    return str(min(gaps) - TIMEOUT_MARGIN) if is_even and text.split()[2:] in ([], ["*"] * 3) else AUTO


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
def _check(text: str, dialect: Dialect) -> None:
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
    difference = busybox_difference(text) if dialect is BUSYBOX else ""
    if difference:
        raise Refusal(f"schedule {shown(text)} is not safe here: {difference}")


def busybox_difference(text: str) -> str:
    if text == REBOOT:
        return f"{BUSYBOX.name} does not reliably run it. Start the job from a boot script"
    day, weekday = text.split()[2::2] or ("*", "*")
    if "7" in weekday:
        return f"{BUSYBOX.name} takes weekday 7 for every day. Write 0 for Sunday"
    if "*/" in day:
        return f"{BUSYBOX.name} counts days from 0. Write 1-31 in place of the *"
    if "*" not in (day, weekday):
        return f"{BUSYBOX.name} combines day and weekday in its own way. Set only one of them"
    return ""
