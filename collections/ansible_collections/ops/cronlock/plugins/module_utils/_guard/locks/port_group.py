"""The lock of a group of solo jobs: a port on an address that all users share."""

from __future__ import annotations

import os

from ..._core import history
from ..._core.record import TYPE_CHECKING
from ..._core.text import printable
from .interface import Denied, Granted, Lock
from .port import GROUP_ADDRESS, GROUP_LOCK_FD, take

if TYPE_CHECKING:
    from ..._core.history import Outcome
    from ..._core.job import Job
    from ..due import Due


class PortGroupLock(Lock):
    needs_guard = False

    def __init__(self, job: Job) -> None:
        self._job = job
        self._fd: int | None = None

    def acquire(self, due: Due) -> Granted | Denied:
        self._fd = take(GROUP_ADDRESS, self._job.group_port, GROUP_LOCK_FD)
        if self._fd is not None:
            return Granted(fd=self._fd)
        return Denied(
            outcome=history.SKIPPED,
            reason=lambda: f"its group '{printable(self._job.lock_group)}' is held by {self._holder()}",
            holder=self._holder,
        )

    def release(self, outcome: Outcome, exit_code: int, attempts: int = 1) -> None:
        if self._fd is not None:
            os.close(self._fd)

    def _holder(self) -> str:
        from .port_holder import PortUses  # Only a skip needs it.

        return PortUses().describe_group_holder(self._job)
