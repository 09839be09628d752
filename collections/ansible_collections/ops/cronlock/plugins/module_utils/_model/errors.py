"""How a guard ends without running its job: its errors, and the exit codes of its original."""

from __future__ import annotations

from .record import Record


class GuardError(Exception):
    """A reason not to run the job, worded for the operator."""


class RedisTrouble(GuardError):
    """Redis refused, and would refuse again."""


class ExitCodes(Record):
    not_run: int
    timeout: int
    cannot_lock: int
    usage: int


EXIT_CODES = {
    "solo": ExitCodes(not_run=98, timeout=142, cannot_lock=13, usage=255),
    "cronlock": ExitCodes(not_run=200, timeout=202, cannot_lock=201, usage=201),
}


class EarlyExit(Exception):
    """The guard is to exit with this code, and has nothing to report."""

    def __init__(self, code: int) -> None:
        self.code = code
