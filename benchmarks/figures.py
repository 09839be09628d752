"""A measurement, and how to take one fairly."""

import os
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    load: float = field(default_factory=lambda: os.getloadavg()[0])  # Over the last minute, our own work included.

    @property
    def is_met(self) -> bool:
        return self.at_most is None or self.value <= self.at_most

    def __str__(self) -> str:
        verdict = f"at most {self.at_most}: {'met' if self.is_met else 'MISSED'}" if self.at_most else ""
        value = f"{self.value:.0f}" if self.unit == "B" else f"{self.value:.3f}"
        return f"{self.what:<68}{value:>9} {self.unit:<5}load {self.load:<5.1f}{verdict}".rstrip()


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
