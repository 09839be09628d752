"""solo's claims on ticks, and its open run, in the job's journal. Only the holder of the job's port writes them."""

from __future__ import annotations

import os
import time

from ..._model import history
from ..._model.errors import GuardError
from ..._model.journal import RUNNING, WAITING_FOR_GROUP, Journal, OpenRun
from ..._model.record import TYPE_CHECKING
from ..._model.text import utc
from ..._model.ticks import MISSED_AFTER
from ..._store.system import say
from ..context import Denied, Granted, NotDue, waiting_tick_reason
from ..due import CRON, FOR_MISSED_TICK

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..._model.job import Job
    from ..._model.journal import Phase
    from ..._model.ledger import Ledger, Tick
    from ..._store.record_files import JournalFile
    from ..due import Due
    from ..reporters import Reporters


class Claims:
    def __init__(self, job: Job, file: JournalFile | None, reporters: Reporters) -> None:
        self._job = job
        self._file = file
        self._reporters = reporters
        self._run = OpenRun(started=0)
        self._unclaimed = Journal()  # As it is to be again if the job does not start.

    def claim(self, due: Due) -> Granted | Denied | NotDue:
        """With the port held. An open run that it finds was therefore lost."""
        journal = self._with_loss_recorded(self._read())
        lost = journal.run
        waiting = due.waiting_tick or (lost.tick if lost and due.is_past else None)
        if waiting and self._waits(waiting, due, journal):
            return NotDue(reason=waiting_tick_reason(utc(waiting)))
        resumed = lost if lost and lost.tick == due.tick and not due.is_again else None
        refusal = None if resumed else self._refusal(due, journal)
        if refusal:
            return refusal

        self._run = OpenRun(started=round(time.time(), 3), tick=due.tick_on_record, is_past=due.is_past)
        if resumed:
            self._run = _successor(resumed, self._run)
        self._unclaimed = journal.replace(run=resumed)
        self._store_claim(due)
        may_run_again = bool(due.tick) and not due.is_past and self._run.may_start_again(self._job)
        return Granted(tick=due.tick, attempt=self._run.attempt, may_run_again=may_run_again)

    def refusal_while_busy(self, due: Due) -> Denied | NotDue | None:
        return self._refusal(due, self._read())

    def newly_missed(self, due: Due) -> list[Tick]:
        """With the port held."""
        journal = self._with_loss_recorded(self._read()) if due.is_over else self._read()
        until = (due.tick or 0) if due.is_over else (due.tick or 0) - 1
        missed = self._ledger(due, journal).newly_missed(until, journal.closed)
        if missed or due.is_over:
            self._close(until)
        return missed

    def open_run(self) -> OpenRun:
        return self._read().run or OpenRun(started=0)

    def has_noted_a_skip(self) -> bool:
        """Whether the last launch was skipped too, and its record says why."""
        return any(run.outcome == history.SKIPPED and run.note for run in self._reporters.history.read(1)[-1:])

    def announce(self, phase: Phase, attempt: int) -> None:
        # A run that is lost while it waits for its group starts again, so the end of that wait is a claim too.
        must_last = self._is_catching_up() and self._run.phase == WAITING_FOR_GROUP
        self._run = self._run.replace(phase=phase, attempt=attempt)
        failure = self._write(self._with_phase, durably=must_last)
        if failure and must_last:
            raise self._left_for_later(failure)

    def close(self, run: history.Run) -> None:
        is_cut_short = run.outcome == history.LOCK_LOST
        still_open = self._run.replace(is_recorded=True, phase=RUNNING) if is_cut_short else None
        self._write(lambda journal: journal.replace(run=still_open), durably=self._job.rerun_if_lost)

    def give_back(self, launch: history.Run) -> None:
        if launch.cause == history.OPERATOR:  # The claim keeps cron's launches off, and the record lets a person in.
            self._write(lambda journal: journal.replace(run=None), durably=True)
        else:
            self._write(self._without_claim)

    def _ledger(self, due: Due, journal: Journal) -> Ledger:
        from ..._model.ledger import Ledger  # A plain job does without it.

        return Ledger(self._reporters.history.evidence(due, journal), time.time())

    def _waits(self, tick: int, due: Due, journal: Journal) -> bool:
        ledger = self._ledger(due, journal)
        is_resumable = journal.run is not None and journal.run.tick == tick
        return ledger.catch_up_until(tick) is not None and (is_resumable or ledger.tick(tick).outcome == "waiting")

    def _refusal(self, due: Due, journal: Journal) -> Denied | NotDue | None:
        """Why the tick may not start, whether or not the port is free."""
        if due.tick is None or not self._claims(due):
            return None
        from ..._model.ledger import why_superseded

        its_tick = f"its tick of {utc(due.tick)}"
        ledger = self._ledger(due, journal)
        tick = ledger.tick(due.tick)
        if due.is_again:
            has_run_since = due.seen_start and tick.last_start and tick.last_start.started > due.seen_start
            return NotDue(reason=f"{its_tick} has been run again meanwhile") if has_run_since else None
        is_left_to_a_person = tick.was_stopped and journal.run is None and due.caller != CRON
        if tick.last_start or (due.tick in journal.ticks and not is_left_to_a_person):
            return NotDue(reason=f"{its_tick} has run already")
        rival = ledger.start_in_period(due.tick, due.period)
        if rival:
            return self._closing(due, history.SUPERSEDED, why_superseded(rival))
        if due.is_late and (due.is_before_journal or due.tick <= journal.forgotten):
            doubt = (
                f"{its_tick} is not started late, as this host has lost its journal and cannot tell whether that has "
                f"run. {self._job.how_to_run_in_doubt(due.tick)}"
            )
            return self._closing(due, history.MISSED, doubt, history.DOUBT)
        # Cron's launch of a job that is not gated looks for no claim.
        if not self._job.is_gated and not tick.runs and time.time() < due.tick + MISSED_AFTER:
            return NotDue(reason=f"{its_tick} is not missed yet, as cron may still start it")
        return None

    def _closing(self, due: Due, outcome: history.Outcome, reason: str, cause: str = "") -> Denied | NotDue:
        """Return a refusal that is recorded once."""
        if due.caller != CRON:
            return NotDue(reason=reason)
        self._close(due.tick or 0)
        return Denied(outcome=outcome, reason=lambda: reason, cause=cause, is_noted=True)

    def _close(self, tick: int) -> None:
        self._write(lambda journal: journal.replace(closed=tick))

    def _claims(self, due: Due) -> bool:
        return due.tick is not None and (self._job.is_gated or due.caller == FOR_MISSED_TICK)

    def _with_loss_recorded(self, journal: Journal) -> Journal:
        """Return the journal, with an open run only if that has started and may start again."""
        lost = journal.run
        if lost is None:
            return journal
        from ..._model.evidence import record_of_loss

        stays_open = lost.has_started and not lost.is_past and bool(lost.tick) and lost.may_start_again(self._job)
        journal = journal.replace(run=lost.replace(is_recorded=True) if stays_open else None)
        if not lost.has_started:
            journal = journal.without_tick(lost.tick or 0)
        # If that cannot be written, every launch would tell of the same loss.
        failure = self._write(lambda stored: stored.replace(run=journal.run, ticks=journal.ticks))
        if not lost.is_recorded and not failure:
            record = record_of_loss(self._job, lost, os.uname().nodename).replace(ended=time.time())
            self._reporters.record(record)
            say(f"{self._job.label} lost its run of {utc(lost.started)}: {record.note}")
        return journal

    def _store_claim(self, due: Due) -> None:
        def with_claim(journal: Journal) -> Journal:
            if self._claims(due):
                journal = journal.with_tick(due.tick or 0)
            return journal.replace(run=self._run, first_start=journal.first_start or self._first_start())

        must_last = self._is_catching_up() or due.caller == FOR_MISSED_TICK
        failure = self._write(with_claim, durably=must_last)
        if failure and must_last:
            self._write(self._without_claim)  # If only the sync failed, the claim is there to be read.
            raise self._left_for_later(failure)

    def _first_start(self) -> float:
        """Format 2 did not note it."""
        runs = self._reporters.history.read(history.MOST_LINES)
        if len(runs) >= history.SHOWN:
            return 1
        return runs[0].started if runs else self._run.started

    def _without_claim(self, journal: Journal) -> Journal:
        before = self._unclaimed
        return journal.replace(ticks=before.ticks, run=before.run, first_start=before.first_start)

    def _with_phase(self, journal: Journal) -> Journal:
        is_open = journal.run is not None and journal.run.started == self._run.started
        return journal.replace(run=self._run) if is_open else journal  # A watchdog that lingers may have closed it.

    def _is_catching_up(self) -> bool:
        return bool(self._job.late_window and self._run.tick)

    def _left_for_later(self, failure: OSError) -> GuardError:
        return GuardError(f"{self._job.label} is left for later, as its claim cannot be stored: {failure}")

    def _read(self) -> Journal:
        return (self._file.read() if self._file else None) or Journal()

    def _write(self, change: Callable[[Journal], Journal], durably: bool = False) -> OSError | None:
        """Only a claim for catching up has to be written. For all else, a full disk must not stop the job."""
        if self._file is None:
            return None
        try:
            self._file.update(change, durably)
        except OSError as error:
            return error
        return None


def _successor(lost: OpenRun, run: OpenRun) -> OpenRun:
    if lost.phase == WAITING_FOR_GROUP:
        return run.replace(attempt=lost.attempt, losses=lost.losses)
    return run.replace(attempt=lost.attempt + 1, losses=lost.losses + 1)
