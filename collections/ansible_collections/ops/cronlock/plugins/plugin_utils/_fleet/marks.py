"""A job's recent runs as a strip of marks, which differ in shape as well as in colour."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._core import history
from ...module_utils._core.history import Run
from .wording import moment

_TALLEST = 16  # Pixels.
_SHORTEST = 3


class Shape(enum.Enum):
    """Each value is the letter that stands for it in a terminal."""

    GOOD = "+"
    BAD = "X"
    SKIP = "-"
    BARRED = "!"  # It should have started, and could not.


@dataclass(frozen=True)
class Mark:
    shape: Shape
    height: int
    caption: str
    description: str


def shape_of(run: Run) -> Shape:
    if run.outcome == history.RAN:
        return Shape.GOOD
    if run.has_started:
        return Shape.BAD
    return Shape.SKIP if run.outcome == history.SKIPPED else Shape.BARRED


def marks_of(runs: Sequence[Run]) -> list[Mark]:
    """The longest run is the tallest. Below a second, differences are noise."""
    longest = max([1.0, *(run.duration for run in runs if run.has_started)])
    marks = []
    for run in runs:
        share = run.duration / longest if run.has_started else 0
        height = _SHORTEST + round(share * (_TALLEST - _SHORTEST))
        marks.append(Mark(shape_of(run), height, _caption(run), describe(run)))
    return marks


def describe(run: Run) -> str:
    parts = [f"{moment(run.started)} on {run.host}: {run.outcome.replace('_', ' ')}"]
    if shape_of(run) is Shape.BAD:
        parts.append(f"exit {run.exit_code}")
    if run.count > 1:
        parts.append(f"{run.count} times")
    if run.note:
        parts.append(run.note)
    return ", ".join(parts)


def brief_duration(seconds: float) -> str:
    """At most four letters, to fit under a mark."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 1.6 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:.0f}s" if seconds >= 1 else "<1s"


def _caption(run: Run) -> str:
    if run.has_started:
        return brief_duration(run.duration)
    if run.count > 1:
        return f"\N{MULTIPLICATION SIGN}{run.count}"
    return "skip" if run.outcome == history.SKIPPED else "miss"
