"""Keeps the end of a run's output. If it cannot, it says so, and the job runs all the same."""

from __future__ import annotations

import os

from .._core import history
from .._core.job import QUIET
from .._core.output import Tail
from .._core.record import TYPE_CHECKING
from .process.relay import Capture
from .reports.output_files import OutputFiles

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._core.job import Job


class OutputKeeper:
    def __init__(self, job: Job, state_folder: str | None, warn: Callable[[str], None]) -> None:
        self._job = job
        self._files = OutputFiles(state_folder, os.geteuid(), job) if state_folder else None
        self._warn = warn
        self._capture: Capture | None = None

    def begin(self, is_watched: bool) -> tuple[int, int] | None:
        """Where every attempt is to write."""
        try:
            self._capture = Capture(self._job.label, is_quiet=self._job.output == QUIET and not is_watched)
        except OSError as error:
            self._warn(f"runs without its output being kept: {error}")
            return None
        return self._capture.job_streams

    def finish(self, run: history.Run) -> Tail:
        """Empty for a launch that did not start the job."""
        tail = Tail()
        if self._capture is None:
            return tail
        try:
            tail = self._capture.finish(has_succeeded=run.outcome == history.RAN)
            if self._files:
                self._files.add(run, tail)
        except OSError as error:
            self._warn(f"has ended, and its output could not be kept: {error}")
        return tail
