"""solo's lock: a port on the user's own loopback address, whose holder claims the tick."""

from __future__ import annotations

import os

from ..._core import history
from ..._core.errors import GuardError
from ..._core.record import TYPE_CHECKING
from ..base import pause, say
from .interface import Denied, Granted, Lock, NotDue
from .port import address_of, take

if TYPE_CHECKING:
    from ..._core.history import Outcome
    from ..._core.job import Job
    from ..._core.journal import Phase
    from ..due import Due
    from .port_claims import Claims
    from .port_holder import PortUse

LOOKS_FOR_HOLDER = 4
PAUSE_BETWEEN_LOOKS = 0.03


class PortLock(Lock):
    """With port 0, it locks nothing."""

    needs_guard = False

    def __init__(self, job: Job, claims: Claims) -> None:
        self._job = job
        self._claims = claims
        self._address = address_of(os.getuid())
        self._fd: int | None = None

    def acquire(self, due: Due) -> Granted | Denied | NotDue:
        use = self._take_port()
        if use:
            return self._denial(use, due)
        try:
            answer = self._claims.claim(due)
        except GuardError:
            self._free_port()
            raise
        if isinstance(answer, Granted):
            return answer.replace(fd=self._fd)
        self._free_port()
        return answer

    def announce(self, phase: Phase, attempt: int) -> None:
        self._claims.announce(phase, attempt)

    def release(self, outcome: Outcome, exit_code: int, attempts: int = 1) -> None:
        self._claims.close()  # First, or the next run could take this one for lost.
        self._free_port()

    def give_back(self, reason: str) -> None:
        self._claims.give_back()
        self._free_port()

    def _take_port(self) -> PortUse | None:
        """Returns who has the port, unless we do."""
        if not self._job.port:
            return None
        if self._job.verbose:
            say(f"solo: bind {self._address}:{self._job.port}", 1)
        looks_left = LOOKS_FOR_HOLDER
        while True:
            self._fd = take(self._address, self._job.port)
            if self._fd is not None:
                return None
            from .port_holder import PortUses  # Only a skip needs it.

            use = PortUses().of(self._address, self._job.port)
            looks_left -= 1
            # A run that is just starting or ending cannot be recognised, so look again before blaming a stranger.
            if use.is_solo or not use.is_stranger_to(self._job) or not looks_left:
                return use
            pause(PAUSE_BETWEEN_LOOKS)

    def _free_port(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _denial(self, use: PortUse, due: Due) -> Denied | NotDue:
        refusal = self._claims.refusal_while_busy(due)
        if refusal:
            return refusal
        if use.is_stranger_to(self._job):
            return Denied(
                outcome=history.PORT_TAKEN, reason=lambda: f"its port is taken by something else, {use.holder()}"
            )
        if due.is_late:  # A tick's first launch has counted its skip.
            return NotDue(reason="it is still running")
        is_leftover = self._claims.is_in_background()
        advice = f"; {self._job.cure_for_leftovers}" if is_leftover else ""
        denied = Denied(
            outcome=history.SKIPPED,
            reason=lambda: f"held by {use.holder()}{advice}",
            holder=lambda: f"{use.holder()}{advice}",
            holder_age=use.members[0].age() if use.members else 0,
        )
        if is_leftover and self._job.is_stuck_behind_leftovers:
            return denied.replace(is_noted=True, is_first_behind_leftover=not self._claims.has_noted_a_skip())
        return denied
