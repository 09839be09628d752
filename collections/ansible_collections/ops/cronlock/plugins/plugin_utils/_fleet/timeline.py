"""When jobs will start over the next 24 hours."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from functools import cache

from ...module_utils._crontab.faults import schedule_of
from ...module_utils._guard.schedule import DAY, HOUR, MINUTE
from .answers import Answer

MINUTES = DAY // MINUTE


def first_instant(now: int) -> int:
    return now // HOUR * HOUR


def starts_per_minute(jobs: Iterable[Answer], now: int) -> Counter[int]:
    """By minutes from the start of this hour, at each zone's present offset."""
    starts: Counter[int] = Counter()
    for timing, count in Counter((job["schedule"], job["utc_offsets"][0]) for job in jobs if job["enabled"]).items():
        starts.update(dict.fromkeys(_minutes(*timing, first_instant(now)), count))
    return starts


def starting_at(jobs: Iterable[Answer], now: int, minute: int) -> list[Answer]:
    start = first_instant(now)
    return [job for job in jobs if job["enabled"] and minute in _minutes(job["schedule"], job["utc_offsets"][0], start)]


@cache
def _minutes(text: str, offset: int, start: int) -> frozenset[int]:
    schedule = schedule_of(text)
    minutes = ((wall - offset - start) // MINUTE for wall in schedule.walls(start + offset, 1)) if schedule else ()
    return frozenset(itertools.takewhile(lambda minute: minute < MINUTES, minutes))
