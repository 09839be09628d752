"""What is solo's own in a launch: its locks, and the ways of its original."""

from __future__ import annotations

from ..._core import history
from ..._core.flags import is_on
from ..._core.record import TYPE_CHECKING
from ..base import given_environment, on_terminal, say
from ..context import Setup
from ..due import CRON
from ..locks.port_claims import Claims
from ..locks.port_group import PortGroupLock
from ..locks.port_lock import PortLock

if TYPE_CHECKING:
    from ..due import Due
    from ..locks.interface import Denied, Lock
    from ..reports.journal_file import JournalFile
    from ..reports.reporters import Reporters
    from ..timing import Timing
    from .command_line import CommandLine

SHELL_CHARACTERS = frozenset(" \t\n$&*(){}[]'\";\\|?<>~`=#!")


class SoloSetup(Setup):
    def __init__(self, line: CommandLine) -> None:
        self.job = line.job
        self.argv = line.words
        if len(line.words) == 1 and not SHELL_CHARACTERS.isdisjoint(line.words[0]):
            self.argv = ["/bin/sh", "-c", line.words[0]]  # As under the original.
        self.environment = given_environment()
        # Whoever runs a job by hand wants to hear that it did not run.
        self._is_silent = is_on(line.flags, "silent") and line.caller == CRON

    def locks(
        self, timing: Timing | None, due: Due, journal: JournalFile | None, reporters: Reporters
    ) -> tuple[Lock, Lock | None]:
        own = PortLock(self.job, Claims(self.job, journal, reporters))
        return own, PortGroupLock(self.job) if self.job.lock_group else None

    def exit_code_for(self, denied: Denied) -> int:
        return 0 if self._is_silent and denied.outcome == history.SKIPPED else self.exit_codes.not_run

    def explain(self, denied: Denied, was_reported: bool) -> None:
        busy = f"solo({self.job.port}): Address already in use"
        if denied.outcome == history.PORT_TAKEN:
            say(f"{busy}\n{self.job.label} did not run: {denied.reason()}")
        elif denied.outcome == history.SKIPPED and (not self._is_silent or on_terminal()):
            say(f"{busy}\nsolo: {denied.reason()}")
