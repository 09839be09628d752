"""A host and its jobs, as cron_guarded_info describes them.

This package, private to the collection, compares hosts on the controller.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._core.status import JobStatus
from ...module_utils._refusal import Problem

Json = Mapping[str, Any]


@dataclass(frozen=True)
class ClockOffset:
    """How many seconds a host's clock is ahead of the controller's. A slow connection widens the range."""

    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Host:
    name: str  # As the inventory names it.
    cron: str
    clock_offset: ClockOffset | None
    guarded: Sequence[JobStatus]
    unguarded: Sequence[JobStatus]
    problems: Sequence[Problem] | None  # None if it was not asked to verify its crontabs.
    as_returned: Json

    @property
    def jobs(self) -> list[JobStatus]:
        return [*self.guarded, *self.unguarded]

    @property
    def jobs_worst_first(self) -> list[JobStatus]:
        return sorted(self.jobs, key=lambda job: job.state.rank)
