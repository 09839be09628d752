"""solo's locks, which are loopback ports, and the ways of its original."""

from __future__ import annotations

import os
import time

from ..._model import history
from ..._model.errors import GuardError
from ..._model.holders import Holder
from ..._model.journal import IN_BACKGROUND
from ..._model.options import is_on
from ..._model.record import TYPE_CHECKING
from ..._model.text import printable
from ..._store.ports import GROUP_ADDRESS, GROUP_LOCK_FD, address_of, take_port
from ..._store.system import given_environment, on_terminal, pause, say
from ..context import Denied, Granted, Lock, NotDue, Setup
from ..due import CRON, FOR_MISSED_TICK
from .claims import Claims

if TYPE_CHECKING:
    from ..._model.history import Run
    from ..._model.job import Job
    from ..._model.journal import Journal, Phase
    from ..._model.ledger import Evidence, Tick
    from ..._store.ports import PortUse
    from ..._store.record_files import JournalFile
    from ..command_line import CommandLine
    from ..due import Due, Timing
    from ..reporters import Reporters


LOOKS_FOR_HOLDER = 4
PAUSE_BETWEEN_LOOKS = 0.03

SHELL_CHARACTERS = frozenset(" \t\n$&*(){}[]'\";\\|?<>~`=#!")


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

    def newly_missed(self, due: Due, waited: Run | None = None) -> list[Tick]:
        if not (due.is_over or waited):
            return self._claims.newly_missed(due)
        if self._take_port():
            return []
        missed = self._claims.newly_missed(due)
        self._free_port()
        return missed

    def evidence_of(self, leader: Evidence, journal: Journal, depth: int) -> Evidence:
        """An open run may be going or lost, and either way has not succeeded."""
        run = journal.run
        if run is None or run.is_recorded:
            return leader
        return leader.replace(holder=Holder(tick=run.tick, age=time.time() - run.started, is_past=run.is_past))

    def release(self, run: Run) -> None:
        self._claims.close(run)  # First, or the next run could take this one for lost.
        self._free_port()

    def give_back(self, launch: Run) -> None:
        self._claims.give_back(launch)
        self._free_port()

    def _take_port(self) -> PortUse | None:
        """Returns who has the port, unless we do."""
        if not self._job.port:
            return None
        if self._job.verbose:
            say(f"solo: bind {self._address}:{self._job.port}", 1)
        looks_left = LOOKS_FOR_HOLDER
        while True:
            self._fd = take_port(self._address, self._job.port)
            if self._fd is not None:
                return None
            from ..._store.ports import PortUses  # Only a skip needs it.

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
        if due.caller == FOR_MISSED_TICK:  # What became of its tick stays as it is.
            return NotDue(reason=f"it is running, held by {use.holder()}")
        run = self._claims.open_run()
        is_leftover = run.phase == IN_BACKGROUND
        advice = f"; {self._job.cure_for_leftovers}" if is_leftover else ""
        denied = Denied(
            outcome=history.SKIPPED,
            reason=lambda: f"held by {use.holder()}{advice}",
            holder=lambda: f"{use.holder()}{advice}",
            holder_age=use.members[0].age() if use.members else 0,
            cause=history.PAST_RUN if run.is_past else "",
        )
        if is_leftover and self._job.is_stuck_behind_leftovers:
            return denied.replace(is_noted=True, is_first_behind_leftover=not self._claims.has_noted_a_skip())
        return denied


class PortGroupLock(Lock):
    needs_guard = False

    def __init__(self, job: Job) -> None:
        self._job = job
        self._fd: int | None = None

    def acquire(self, due: Due) -> Granted | Denied:
        self._fd = take_port(GROUP_ADDRESS, self._job.group_port, GROUP_LOCK_FD)
        if self._fd is not None:
            return Granted(fd=self._fd)
        return Denied(
            outcome=history.SKIPPED,
            reason=lambda: f"its group '{printable(self._job.lock_group)}' is held by {self._holder()}",
            holder=self._holder,
        )

    def release(self, run: Run) -> None:
        if self._fd is not None:
            os.close(self._fd)

    def _holder(self) -> str:
        from ..._store.ports import PortUses  # Only a skip needs it.

        return PortUses().describe_group_holder(self._job)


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
        is_ordinary = denied.outcome in (history.SKIPPED, history.SUPERSEDED)
        return 0 if self._is_silent and is_ordinary else self.exit_codes.not_run

    def explain(self, denied: Denied, was_reported: bool) -> None:
        busy = f"solo({self.job.port}): Address already in use"
        if denied.outcome == history.PORT_TAKEN:
            say(f"{busy}\n{self.job.label} did not run: {denied.reason()}")
        elif denied.outcome == history.SKIPPED and (not self._is_silent or on_terminal()):
            say(f"{busy}\nsolo: {denied.reason()}")
