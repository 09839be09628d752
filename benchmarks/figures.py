"""A measurement, and how to take one fairly."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self) -> str:
        target = f"at most {self.at_most}" if self.at_most else f"at least {self.at_least}" if self.at_least else ""
        verdict = f"{target}: {'met' if self.is_met else 'MISSED'}" if target else ""
        return f"{self.what:<64}{self.value:>9.2f} {self.unit:<4}{verdict}".rstrip()


def median_seconds(
    runs: Mapping[str, Callable[[], object]], rounds: int, resets: Mapping[str, Callable[[], object]]
) -> dict[str, float]:
    """Takes turns, so that a slow spell of the machine falls on all alike. A run's reset comes first, untimed."""
    samples: dict[str, list[float]] = {name: [] for name in runs}
    for name in list(runs) * rounds:
        if name in resets:
            resets[name]()
        began = time.perf_counter()
        runs[name]()
        samples[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in samples.items()}
