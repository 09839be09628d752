"""What each guard keeps of its original: its exit codes."""

from __future__ import annotations

from .._core.job import CRONLOCK, SOLO
from .._core.record import Record


class ExitCodes(Record):
    not_run: int
    timeout: int
    cannot_lock: int
    usage: int


EXIT_CODES = {
    SOLO: ExitCodes(not_run=98, timeout=142, cannot_lock=13, usage=255),
    CRONLOCK: ExitCodes(not_run=200, timeout=202, cannot_lock=201, usage=201),
}


class EarlyExit(Exception):
    """The guard is to exit with this code, and has nothing to report."""

    def __init__(self, code: int) -> None:
        self.code = code
