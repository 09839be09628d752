"""solo's claims on ticks, and its open run, in the job's journal. Only the holder of the job's port writes them."""

from __future__ import annotations

import time

from ..._model import history
from ..._model.errors import GuardError
from ..._model.journal import IN_BACKGROUND, MOST_LOSSES, WAITING_FOR_GROUP, Journal, OpenRun
from ..._model.record import TYPE_CHECKING
from ..._model.text import utc
from ..._store.system import say
from ..context import Denied, Granted, NotDue, waiting_tick_reason
from ..due import FOR_MISSED_TICK

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..._model.job import Job
    from ..._model.journal import Phase
    from ..._store.record_files import JournalFile
    from ..due import Due
    from ..reporters import Reporters


EXIT_LOST = 137  # What the kill of a job gives.
CRONS_OWN_TIME = 120  # So long after a tick, cron may yet start it.


class Claims:
    def __init__(self, job: Job, file: JournalFile | None, reporters: Reporters) -> None:
        self._job = job
        self._file = file
        self._reporters = reporters
        self._run = OpenRun(started=0)

    def claim(self, due: Due) -> Granted | Denied | NotDue:
        """With the port held. An open run that it finds was therefore lost."""
        journal = self._read()
        lost = journal.run if journal else None
        is_resumed = self._may_start_again(lost, due.waiting_tick or due.tick)
        if due.waiting_tick and (is_resumed or not self._has_begun(due.waiting_tick, due, journal)):
            return NotDue(reason=waiting_tick_reason(utc(due.waiting_tick)))
        refusal = None if is_resumed else self.refusal(due, journal)
        if refusal:
            if lost and self._write(lambda journal: journal.replace(run=None)) is None:
                self._report_loss(lost)
            return refusal

        self._run = OpenRun(started=round(time.time(), 3), tick=due.tick)
        if lost and is_resumed:
            self._run = _successor(lost, self._run)
        self._store_claim(journal)
        if lost:
            self._report_loss(lost)
        return Granted(tick=due.tick, attempt=self._run.attempt)

    def refusal(self, due: Due, journal: Journal | None) -> Denied | NotDue | None:
        """Why the tick may not start, whether or not the port is free."""
        is_asked_for = due.caller == FOR_MISSED_TICK
        if due.tick is None or not (self._job.is_gated or is_asked_for):
            return None
        if self._has_begun(due.tick, due, journal):
            return NotDue(reason=f"its tick of {utc(due.tick)} has run already")
        if due.is_late and (due.has_lost_journal or journal is None):
            return _missed(due.tick)
        # Cron's launch of a job that is not gated looks for no claim.
        if not self._job.is_gated and time.time() < due.tick + CRONS_OWN_TIME:
            return NotDue(reason=f"its tick of {utc(due.tick)} is not missed yet, as cron may still start it")
        return None

    def refusal_while_busy(self, due: Due) -> Denied | NotDue | None:
        return self.refusal(due, self._read())

    def is_in_background(self) -> bool:
        journal = self._read()
        return journal is not None and journal.run is not None and journal.run.phase == IN_BACKGROUND

    def has_noted_a_skip(self) -> bool:
        """Whether the last launch was skipped too, and its record says why."""
        return any(run.outcome == history.SKIPPED and run.note for run in self._reporters.history.read()[-1:])

    def announce(self, phase: Phase, attempt: int) -> None:
        # A run that is lost while it waits for its group starts again, so the end of that wait is a claim too.
        must_last = self._is_catching_up() and self._run.phase == WAITING_FOR_GROUP
        self._run = self._run.replace(phase=phase, attempt=attempt)
        failure = self._write(self._with_phase, durably=must_last)
        if failure and must_last:
            raise self._left_for_later(failure)

    def close(self) -> None:
        self._write(lambda journal: journal.replace(run=None), durably=self._job.rerun_if_lost)

    def give_back(self) -> None:
        self._write(lambda journal: journal.without_tick(self._run.tick or 0).replace(run=None))

    def _may_start_again(self, lost: OpenRun | None, tick: int | None) -> bool:
        if lost is None or tick is None or lost.tick != tick:
            return False
        return lost.may_start_again(self._job) and not self._is_given_up(lost)

    def _is_given_up(self, lost: OpenRun) -> bool:
        return self._job.rerun_if_lost and lost.phase != WAITING_FOR_GROUP and lost.losses + 1 >= MOST_LOSSES

    def _has_begun(self, tick: int, due: Due, journal: Journal | None) -> bool:
        if journal and tick in journal.ticks:
            return True
        if journal and self._job.is_gated and journal.vouches_for(tick):
            return False
        # The journal was begun later, or has no claims. Any run since the tick may have been its own.
        starts = [run.started for run in self._reporters.history.read() if run.outcome in history.STARTED_THE_JOB]
        if journal and journal.run:
            starts.append(journal.run.started)
        return any(tick <= started < due.next_tick for started in starts)

    def _store_claim(self, before: Journal | None) -> None:
        failure = self._write(self._with_claim, durably=self._is_catching_up())
        if failure and self._is_catching_up():
            if before:
                self._write(lambda journal: before)  # If only the sync failed, the claim is there to be read.
            raise self._left_for_later(failure)

    def _with_claim(self, journal: Journal) -> Journal:
        if self._job.is_gated and self._run.tick:
            journal = journal.with_tick(self._run.tick)
        elif journal.is_gated and not self._job.is_gated:  # This run claims no tick, which spoils the proof.
            journal = journal.begun_anew(self._job, time.time())
        return journal.replace(run=self._run)

    def _with_phase(self, journal: Journal) -> Journal:
        is_open = journal.run is not None and journal.run.started == self._run.started
        return journal.replace(run=self._run) if is_open else journal  # A watchdog that lingers may have closed it.

    def _is_catching_up(self) -> bool:
        return bool(self._job.catch_up and self._run.tick)

    def _left_for_later(self, failure: OSError) -> GuardError:
        return GuardError(f"{self._job.label} is left for later, as its claim cannot be stored: {failure}")

    def _report_loss(self, lost: OpenRun) -> None:
        outcome: history.Outcome = history.LOCK_LOST
        note = "its host or its whole guard vanished in mid-run"
        if lost.phase == WAITING_FOR_GROUP:
            note = "its host or its whole guard vanished while it waited for its group"
        elif self._is_given_up(lost):
            outcome = history.FAILED
            note += f", {MOST_LOSSES} times for one tick"
        self._reporters.report_earlier(outcome, EXIT_LOST, lost.started, note)
        say(f"{self._job.label} lost its run of {utc(lost.started)}: {note}")

    def _read(self) -> Journal | None:
        return self._file.read() if self._file else None

    def _write(self, change: Callable[[Journal], Journal], durably: bool = False) -> OSError | None:
        """Only a claim for catching up has to be written. For all else, a full disk must not stop the job."""
        if self._file is None:
            return None
        try:
            self._file.update(lambda journal: change(journal or Journal(since=time.time())), durably)
        except OSError as error:
            return error
        return None


def _successor(lost: OpenRun, run: OpenRun) -> OpenRun:
    if lost.phase == WAITING_FOR_GROUP:
        return run.replace(attempt=lost.attempt, losses=lost.losses)
    return run.replace(attempt=lost.attempt + 1, losses=lost.losses + 1)


def _missed(tick: int) -> Denied:
    reason = (
        f"its tick of {utc(tick)} is missed, as this host has lost its journal and has no proof that the tick has not "
        "run. If it has not, run it with --missed"
    )
    return Denied(outcome=history.MISSED, reason=lambda: reason, is_noted=True)
