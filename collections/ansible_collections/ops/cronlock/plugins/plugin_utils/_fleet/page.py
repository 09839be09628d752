"""The audit as one HTML page, with no scripts and nothing to fetch."""

from __future__ import annotations

import time
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2

from ...module_utils._guard.base import duration
from . import timeline
from .answers import Answer, named
from .compare import label_of
from .report import STATES, Report
from .summary import counted

MINUTES_PER_CELL = 10
MOST_PEAKS = 5
OPEN_UP_TO_HOSTS = 5


def render(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(duration=duration, named=named, counted=counted, moment=_moment)
    template = environment.from_string(Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8"))
    jobs = {
        host: sorted((*answer["jobs"], *answer["unguarded"]), key=lambda job: STATES.index(job["state"]))
        for host, answer in report["hosts"].items()
    }
    states = {host: Counter(job["state"] for job in jobs[host]) for host in jobs}
    errors = Counter(host for found in report["problems"] if found["severity"] == "error" for host in found["hosts"])
    return template.render(
        report=report,
        jobs=jobs,
        states=states,
        errors=errors,
        hosts=sorted(jobs, key=lambda host: (not errors[host], not states[host]["stuck"] + states[host]["failing"])),
        is_small=len(jobs) <= OPEN_UP_TO_HOSTS,
        timeline=_timeline(jobs, report["time"]),
    )


def _moment(iso: str | None) -> str:
    return iso[:16].replace("T", " ") if iso else ""


def _timeline(jobs: dict[str, list[Answer]], now: int) -> dict[str, Any]:
    start = timeline.first_instant(now)
    starts = {host: timeline.starts_per_minute(jobs[host], now) for host in jobs}
    total = sum(starts.values(), Counter[int]())

    def clock(minute: int) -> str:
        return time.strftime("%H:%M", time.gmtime(start + 60 * minute))

    def cells(counts: Counter[int]) -> list[tuple[str, int]]:
        """The busiest minute of each cell, as a sum would hide a burst."""
        firsts = range(0, timeline.MINUTES, MINUTES_PER_CELL)
        busiest = (
            max(range(first, first + MINUTES_PER_CELL), key=lambda minute: counts.get(minute, 0)) for first in firsts
        )
        return [(clock(minute), counts[minute]) for minute in busiest]

    # Minutes that start the same jobs, such as every full hour, are one peak.
    peaks: dict[tuple[str, ...], dict[str, Any]] = {}
    for minute in sorted(
        (minute for minute in total if total[minute] > 1), key=lambda minute: (-total[minute], minute)
    )[:48]:
        names = tuple(
            dict.fromkeys(label_of(job)[:40] for host in jobs for job in timeline.starting_at(jobs[host], now, minute))
        )
        most = max(counts[minute] for counts in starts.values())
        peaks.setdefault(names, {"times": [], "count": total[minute], "most": most, "jobs": names})["times"].append(
            clock(minute)
        )
    return {
        "hours": [clock(minute) for minute in range(0, timeline.MINUTES, 120)],
        "total": cells(total),
        "highest": max(total.values(), default=1),
        "hosts": {host: cells(counts) for host, counts in starts.items()},
        "highest_on_a_host": max((count for counts in starts.values() for count in counts.values()), default=1),
        "peaks": list(peaks.values())[:MOST_PEAKS],
    }
