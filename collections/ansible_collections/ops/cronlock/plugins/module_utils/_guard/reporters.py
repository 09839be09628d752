"""Leaves the record of a launch with each of a list of reporters. No failure here reaches the job."""

from __future__ import annotations

import os
import time

from .._model import history
from .._model.job import CRONLOCK, MAIL
from .._model.record import TYPE_CHECKING
from .._store import record_files
from .._store.record_files import JobFiles
from .._store.system import INFO, WARNING, say, syslog

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._model.history import Outcome
    from .._model.job import Job
    from .._model.journal import Journal
    from .._model.ledger import Evidence
    from .due import Due
    from .output import OutputKeeper
    from .pings import Pinger


class Reporter:
    def report(self, run: history.Run, fleet_skips: int | None) -> None:
        """`fleet_skips` are the skips in a row as the lock counts them, if it does."""
        raise NotImplementedError


class Syslog(Reporter):
    def __init__(self, job: Job) -> None:
        self._job = job

    def report(self, run: history.Run, fleet_skips: int | None) -> None:
        line = (
            f"outcome={run.outcome} exit_code={run.exit_code} seconds={run.ended - run.started:.1f} "
            f"uid={os.getuid()} lock={self._job.lock.id!r} job={self._job.name!r}"
        )
        if run.attempts > 1:
            line += f" attempts={run.attempts}"
        if run.note:
            line += f" note={run.note!r}"
        syslog(self._job.guard, INFO if run.outcome in (history.RAN, *history.GAVE_WAY) else WARNING, line)


class History:
    """With no state folder, it keeps nothing."""

    def __init__(self, job: Job, state_folder: str | None) -> None:
        self._job = job
        self._files = JobFiles(state_folder, os.geteuid(), job) if state_folder else None
        self._is_up_to_date = False

    def add(self, run: history.Run) -> None:
        self._is_up_to_date = False
        try:
            self._is_up_to_date = self._files is not None and not self._job.norecord and self._files.add(run)
        except OSError:
            return  # As on a disk that is read-only.

    def journal(self) -> Journal | None:
        return self._files.journal.read() if self._files else None

    def leaders(self) -> str:
        return self._files.leaders.read() if self._files else ""

    def pause_log(self) -> str:
        return self._files.pauses.read() if self._files else ""

    def remember_pauses(self, log: str) -> None:
        try:
            if self._files:
                self._files.remember_pauses(log)
        except OSError:
            return  # Redis has it.

    def read(self, depth: int = history.SHOWN) -> tuple[history.Run, ...]:
        return self._log(self.journal(), depth).runs

    def ends_with(self, tick: int | None, note: str) -> bool:
        """Whether the last launch was for that tick, and found the same."""
        return any((run.tick, run.note) == (tick, history.as_stored(note)) for run in self.read(depth=1)[-1:])

    def up_to(self, run: history.Run) -> tuple[history.Run, ...]:
        """The last runs as they stand after this one, whether or not it could be written."""
        runs = self.read(depth=3)
        return runs if self._is_up_to_date else (*runs, run)

    def skips_in_a_row(self) -> int | None:
        """None if the last launch could not be written."""
        return history.skips_in_a_row(self.read(depth=1)) if self._is_up_to_date else None

    def evidence(self, due: Due, journal: Journal) -> Evidence:
        from .._model.evidence import on_host  # A plain job does without it.

        return on_host(self._job, due.timeline, journal, self._log(journal, due.depth)).replace(
            pause_log=self.pause_log()
        )

    def _log(self, journal: Journal | None, depth: int) -> history.Log:
        return self._files.log(journal, depth) if self._files else history.Log()


class Metrics(Reporter):
    def __init__(self, job: Job, runs: History) -> None:
        self._job = job
        self._history = runs

    def report(self, run: history.Run, fleet_skips: int | None) -> None:
        from .._store import metrics  # Few jobs need it.

        runs = self._history.up_to(run)
        skips = history.skips_in_a_row(runs) if fleet_skips is None else fleet_skips
        text = metrics.render(self._job, os.geteuid(), runs, skips, journal=self._history.journal())
        record_files.write_metrics(record_files.metrics_path(os.geteuid(), self._job), text)


class Reporters:
    def __init__(self, job: Job, state_folder: str | None, due: Due) -> None:
        self._job = job
        self._due = due
        self.started = time.time()
        self._launched = int(self.started) if job.guard == CRONLOCK and due.tick else 0
        self.history = History(job, state_folder)
        self._reporters: list[Reporter] = []
        if not job.norecord:
            self._reporters.append(Syslog(job))
        if not job.norecord and job.metrics_dir:
            self._reporters.append(Metrics(job, self.history))
        self._output = _output_keeper(job, state_folder, self.warn)
        # A monitor takes any ping for news of the present tick.
        self._pinger = None if due.is_past else _pinger(job, state_folder, self.warn)

    def begin_run(self, is_watched: bool) -> tuple[int, int] | None:
        """The job is about to start. Returns its standard output and error, if those are not to be the guard's."""
        if self._pinger:
            self._pinger.start()
        return self._output.begin(self.run_until_now(history.RUNNING, 0), is_watched) if self._output else None

    def alarm(self, text: str) -> None:
        """For a launch whose outcome is ordinary, and which has found something that is not."""
        if self._pinger:
            self._pinger.alarm(text)

    def report(self, outcome: Outcome, exit_code: int, note: str = "", pings: bool = True) -> None:
        self.record(self.run_until_now(outcome, exit_code).replace(note=note), pings=pings)

    def record(self, run: history.Run, fleet_skips: int | None = None, pings: bool = True) -> None:
        self.history.add(run)
        self.hand_out(run, fleet_skips, pings)

    def run_until_now(self, outcome: Outcome, exit_code: int) -> history.Run:
        return history.Run(
            outcome=outcome,
            exit_code=exit_code,
            started=self.started,
            ended=time.time(),
            host=os.uname().nodename,
            tick=self._due.tick_on_record,
            period=self._due.period if outcome in (*history.STARTED_THE_JOB, history.SUPERSEDED) else "",
            is_past=self._due.is_past,
            launched=self._launched,
        )

    def hand_out(self, run: history.Run, fleet_skips: int | None = None, pings: bool = True) -> None:
        """Tell all but the history."""
        for reporter in self._reporters:
            try:
                reporter.report(run, fleet_skips)
            except OSError:
                continue  # As on a full disk.
        tail = self._output.finish(run) if self._output else None
        if self._pinger and pings and not run.is_past:
            self._pinger.end(run, tail)

    def warn(self, text: str) -> None:
        say(f"{self._job.label} {text}")
        if not self._job.norecord:
            syslog(self._job.guard, WARNING, f"warning: job {self._job.name!r} {text}")


def _output_keeper(job: Job, state_folder: str | None, warn: Callable[[str], None]) -> OutputKeeper | None:
    if job.output == MAIL:
        return None
    from .output import OutputKeeper  # Few jobs need it.

    return OutputKeeper(job, state_folder, warn)


def _pinger(job: Job, state_folder: str | None, warn: Callable[[str], None]) -> Pinger | None:
    if not job.ping:
        return None
    from .pings import Pinger  # Few jobs need it.

    return Pinger(job, state_folder, warn)
