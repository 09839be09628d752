"""What a guard hands to its launch."""

from __future__ import annotations

from .._core.record import TYPE_CHECKING, Record
from .exits import EXIT_CODES

if TYPE_CHECKING:
    from .._core.job import Job
    from .due import Due
    from .exits import ExitCodes
    from .locks.interface import Denied, Lock
    from .reports.journal_file import JournalFile
    from .reports.reporters import Reporters
    from .timing import Timing


class Setup:
    """All in which the two guards differ, once a launch is due."""

    job: Job
    argv: list[str]
    environment: dict[bytes, bytes]

    @property
    def exit_codes(self) -> ExitCodes:
        return EXIT_CODES[self.job.guard]

    def locks(
        self, timing: Timing | None, due: Due, journal: JournalFile | None, reporters: Reporters
    ) -> tuple[Lock, Lock | None]:
        """Return the job's lock and its group's."""
        raise NotImplementedError

    def exit_code_for(self, denied: Denied) -> int:
        return self.exit_codes.not_run

    def explain(self, denied: Denied, was_reported: bool) -> None:
        """Say why the job did not run, if the caller would want to know."""
        raise NotImplementedError


class Context(Record):
    setup: Setup
    timing: Timing | None
    due: Due
    lock: Lock
    group_lock: Lock | None
    reporters: Reporters

    @property
    def job(self) -> Job:
        return self.setup.job
