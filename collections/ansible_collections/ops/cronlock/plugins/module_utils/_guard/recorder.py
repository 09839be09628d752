"""Leaves the record of a launch: syslog, history and metrics. No failure here reaches the job."""

from __future__ import annotations

import time

from . import history, job, record_files
from .base import duration, os, printable, say, socket
from .flags import Flags

CRON_FACILITY, WARNING, INFO = 9 << 3, 4, 6
ORDINARY = (history.RAN, history.SKIPPED, history.RAN_ELSEWHERE)
STOP_REASONS = {
    job.TIMED_OUT: (history.TIMED_OUT, "it reached its timeout"),
    job.LOCK_LOST: (history.LOCK_LOST, "its lease was lost or could not be renewed"),
    job.STOPPED: (history.STOPPED, "an operator asked for that"),
    job.GUARD_DIED: (history.STOPPED, "a process of its guard was killed"),
}


def outcome_of(ending: job.Ending) -> str:
    if ending.reason:
        return STOP_REASONS[ending.reason][0]
    return history.FAILED if ending.exit_code else history.RAN


class Recorder:
    def __init__(self, guard: str, flags: Flags, lock: str, state_folder: str) -> None:
        name = flags.name
        self._guard, self._name, self._lock = guard, name, lock
        self._state_folder, self._metrics_folder = state_folder, flags.text("metrics")
        self._enabled = not flags.is_on("norecord")
        self.started = time.time()
        self.label = f"{guard}: job '{printable(name)}'" if name else f"{guard}: the job on {printable(lock)}"

    def run(self, outcome: str, exit_code: int) -> history.Run:
        return history.Run(outcome, exit_code, self.started, time.time(), os.uname().nodename)

    def job_ended(self, ending: job.Ending, exit_code: int) -> None:
        self.record(outcome_of(ending), exit_code)
        if ending.reason:
            age = duration(time.time() - self.started)
            say(f"{self.label} was stopped after {age}: {STOP_REASONS[ending.reason][1]}")

    def report_stuck(self, skips: int, holder: str) -> None:
        say(f"{self.label} is stuck: {skips} runs in a row were skipped. It is held by {holder}")

    def record(self, outcome: str, exit_code: int, skips: int | None = None) -> int | None:
        """Returns the skips in a row on this host, or None if the history cannot be kept."""
        if not self._enabled:
            return None
        run = self.run(outcome, exit_code)
        self._log(run)
        uid, job_id = os.geteuid(), record_files.record_id(self._guard, self._name, self._lock)
        path = record_files.history_path(self._state_folder, uid, job_id)
        try:
            runs = record_files.add_to_history(path, run) if self._state_folder else []
        except OSError:
            runs = []
        if self._metrics_folder:
            known = runs or history.extended(record_files.read_history(path, uid), run)
            skips = history.skips_in_a_row(known) if skips is None else skips
            self._export(record_files.metrics_path(self._metrics_folder, uid, job_id), known, skips)
        return history.skips_in_a_row(runs) if runs else None

    def _log(self, run: history.Run) -> None:
        priority = CRON_FACILITY | (INFO if run.outcome in ORDINARY else WARNING)
        line = (
            f"<{priority}>{self._guard}[{os.getpid()}]: outcome={run.outcome} exit_code={run.exit_code} "
            f"seconds={run.ended - run.started:.1f} uid={os.getuid()} lock={self._lock!r} job={self._name!r}"
        )
        try:
            log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
            log.sendto(line.encode(), "/dev/log")
        except OSError:
            return

    def _export(self, path: str, runs: list[history.Run], skips: int) -> None:
        from . import metrics  # Few jobs need it, and solo must start quickly.

        labels = {"name": self._name, "guard": self._guard, "lock": self._lock, "uid": str(os.geteuid())}
        try:
            record_files.write_metrics(path, metrics.render(labels, runs, skips))
        except OSError:
            return
