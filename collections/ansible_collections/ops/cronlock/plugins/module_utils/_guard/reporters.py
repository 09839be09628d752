"""Leaves the record of a launch with each of a list of reporters. No failure here reaches the job."""

from __future__ import annotations

import os
import time

from .._model import history
from .._model.job import MAIL
from .._model.record import TYPE_CHECKING
from .._store import record_files
from .._store.record_files import JournalFile
from .._store.system import INFO, WARNING, say, syslog

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._model.history import Outcome
    from .._model.job import Job
    from .output import OutputKeeper
    from .pings import Pinger


_ORDINARY = (history.RAN, history.SKIPPED, history.RAN_ELSEWHERE)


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
        syslog(self._job.guard, INFO if run.outcome in _ORDINARY else WARNING, line)


class History(Reporter):
    """With no state folder, it keeps nothing."""

    def __init__(self, job: Job, state_folder: str | None) -> None:
        self._path = record_files.history_path(state_folder, os.geteuid(), job) if state_folder else None
        self._written: str | None = None

    def report(self, run: history.Run, fleet_skips: int | None) -> None:
        self._written = None
        if self._path:
            self._written = record_files.add_to_history(self._path, run)

    def read(self) -> list[history.Run]:
        return history.parse(self._text())

    def up_to(self, run: history.Run) -> list[history.Run]:
        """The runs as they stand after this one, whether or not it could be written."""
        return history.parse(self._written or history.extended(self._text(), run))

    def skips_in_a_row(self) -> int | None:
        """None if the last launch could not be written."""
        return history.skips_in_a_row(history.parse(self._written)) if self._written else None

    def _text(self) -> str:
        return record_files.history_text(self._path, os.geteuid()) if self._path else ""


class Metrics(Reporter):
    def __init__(self, job: Job, runs: History, state_folder: str | None) -> None:
        self._job = job
        self._journal = JournalFile(state_folder, os.geteuid(), job) if state_folder else None
        self._history = runs

    def report(self, run: history.Run, fleet_skips: int | None) -> None:
        from .._store import metrics  # Few jobs need it.

        runs = self._history.up_to(run)
        skips = history.skips_in_a_row(runs) if fleet_skips is None else fleet_skips
        journal = self._journal.read() if self._journal else None
        text = metrics.render(self._job, os.geteuid(), runs, skips, journal=journal)
        record_files.write_metrics(record_files.metrics_path(os.geteuid(), self._job), text)


class Reporters:
    def __init__(self, job: Job, state_folder: str | None, launch: history.Launch | None = None) -> None:
        self._job = job
        self._launch = launch
        self.started = time.time()
        self.history = History(job, state_folder)
        self._reporters: list[Reporter] = []
        if not job.norecord:
            self._reporters += [Syslog(job), self.history]
        if not job.norecord and job.metrics_dir:
            self._reporters.append(Metrics(job, self.history, state_folder))
        self._output = _output_keeper(job, state_folder, self.warn)
        self._pinger = _pinger(job, state_folder, self.warn)

    def begin_run(self, is_watched: bool) -> tuple[int, int] | None:
        """The job is about to start. Returns its standard output and error, if those are not to be the guard's."""
        if self._pinger:
            self._pinger.start()
        return self._output.begin(is_watched) if self._output else None

    def alarm(self, text: str) -> None:
        """For a launch whose outcome is ordinary, and which has found something that is not."""
        if self._pinger:
            self._pinger.alarm(text)

    def report(self, outcome: Outcome, exit_code: int, fleet_skips: int | None = None, note: str = "") -> None:
        self.hand_out(self.run_until_now(outcome, exit_code).replace(note=note), fleet_skips)

    def report_earlier(self, outcome: Outcome, exit_code: int, started: float, note: str) -> None:
        """For a run that could not report itself."""
        self.hand_out(self.run_until_now(outcome, exit_code).replace(started=started, launch=None, note=note))

    def run_until_now(self, outcome: Outcome, exit_code: int) -> history.Run:
        return history.Run(
            outcome=outcome,
            exit_code=exit_code,
            started=self.started,
            ended=time.time(),
            host=os.uname().nodename,
            launch=self._launch,
        )

    def hand_out(self, run: history.Run, fleet_skips: int | None = None) -> None:
        for reporter in self._reporters:
            try:
                reporter.report(run, fleet_skips)
            except OSError:
                continue  # As on a full disk.
        tail = self._output.finish(run) if self._output else None
        if self._pinger:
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
