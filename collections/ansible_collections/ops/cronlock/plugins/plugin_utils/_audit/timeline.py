"""When jobs will start over the next 24 hours, in minutes from the start of this hour."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from ...module_utils._crontab.faults import schedule_of
from ...module_utils._model.schedule import DAY, FORWARDS, HOUR, MINUTE
from ...module_utils._model.status import JobStatus
from .hosts import Host

_MINUTES = DAY // MINUTE
_MINUTES_PER_CELL = 10
_MINUTES_PER_LABEL = 120
_MOST_PEAKS = 5
_MOST_MINUTES_IN_PEAKS = 48
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Cell:
    """The busiest minute of ten, as a sum would hide a burst."""

    at: str
    starts: int


@dataclass(frozen=True)
class Peak:
    """Minutes that start the same jobs, such as every full hour."""

    jobs: tuple[str, ...]
    starts: int
    most_on_one_host: int
    times: list[str]


class StartTimes:
    def __init__(self, hosts: Sequence[Host], now: int) -> None:
        self._start = now // HOUR * HOUR
        self._jobs = [job for host in hosts for job in host.jobs_worst_first if job.is_enabled]
        self._starts_by_host = {host.name: self._starts_per_minute(host.jobs) for host in hosts}
        self._total = sum(self._starts_by_host.values(), Counter[int]())
        # These scale the drawing, so they are never 0.
        self.highest = max(self._total.values(), default=1)
        highest_of_each = [max(starts.values(), default=1) for starts in self._starts_by_host.values()]
        self.highest_on_a_host = max(highest_of_each, default=1)

    def labels(self) -> list[str]:
        return [self._clock(minute) for minute in range(0, _MINUTES, _MINUTES_PER_LABEL)]

    def total_cells(self) -> list[Cell]:
        return self._cells(self._total)

    def cells_by_host(self) -> dict[str, list[Cell]]:
        return {host: self._cells(starts) for host, starts in self._starts_by_host.items()}

    def peaks(self) -> list[Peak]:
        """Highest first."""
        crowded = [minute for minute, starts in self._total.items() if starts > 1]
        crowded.sort(key=lambda minute: (-self._total[minute], minute))
        peaks: dict[tuple[str, ...], Peak] = {}
        for minute in crowded[:_MOST_MINUTES_IN_PEAKS]:
            jobs = self._labels_of_jobs_at(minute)
            if jobs not in peaks:
                most_on_one_host = max(starts[minute] for starts in self._starts_by_host.values())
                peaks[jobs] = Peak(jobs, self._total[minute], most_on_one_host, times=[])
            peaks[jobs].times.append(self._clock(minute))
        return list(peaks.values())[:_MOST_PEAKS]

    def _starts_per_minute(self, jobs: Iterable[JobStatus]) -> Counter[int]:
        starts: Counter[int] = Counter()
        for job in jobs:
            if job.is_enabled:
                starts.update(self._minutes_of(job))
        return starts

    def _labels_of_jobs_at(self, minute: int) -> tuple[str, ...]:
        labels = [job.label[:_LONGEST_LABEL] for job in self._jobs if minute in self._minutes_of(job)]
        return tuple(dict.fromkeys(labels))

    def _cells(self, starts: Counter[int]) -> list[Cell]:
        cells = []
        for first in range(0, _MINUTES, _MINUTES_PER_CELL):
            busiest = max(range(first, first + _MINUTES_PER_CELL), key=lambda minute: starts[minute])
            cells.append(Cell(self._clock(busiest), starts[busiest]))
        return cells

    def _minutes_of(self, job: JobStatus) -> frozenset[int]:
        """At its zone's present offset, even if the clocks change tonight."""
        return _minutes_in_a_day(job.schedule, first_wall=self._start + job.utc_offsets[0])

    def _clock(self, minute: int) -> str:
        return time.strftime("%H:%M", time.gmtime(self._start + minute * MINUTE))


@cache
def _minutes_in_a_day(text: str, first_wall: int) -> frozenset[int]:
    schedule = schedule_of(text)
    if schedule is None:
        return frozenset()
    minutes = set()
    for wall in schedule.walls(first_wall, FORWARDS):
        if wall >= first_wall + DAY:
            break
        minutes.add((wall - first_wall) // MINUTE)
    return frozenset(minutes)
