"""A job's recent runs, as lines of tab-separated `name=value` fields, oldest first."""

from __future__ import annotations

from .base import parse_number, printable

RAN = "ran"
FAILED = "failed"
TIMED_OUT = "timed_out"
STOPPED = "stopped"
LOCK_LOST = "lock_lost"
SKIPPED = "skipped"
RAN_ELSEWHERE = "ran_elsewhere"
PORT_TAKEN = "port_taken"
REDIS_DOWN = "redis_down"
STARTED_THE_JOB = (RAN, FAILED, TIMED_OUT, STOPPED, LOCK_LOST)
OUTCOMES = (*STARTED_THE_JOB, SKIPPED, RAN_ELSEWHERE, PORT_TAKEN, REDIS_DOWN)
LENGTH = 50
LATEST_TIME = 1e11


class Run:
    """One launch, or `count` launches in a row that did not start the job for the same reason."""

    def __init__(self, outcome: str, exit_code: int, started: float, ended: float, host: str, count: int = 1) -> None:
        self.outcome, self.exit_code, self.count = outcome, exit_code, count
        self.started, self.ended, self.host = started, ended, host

    def line(self) -> str:
        return (
            f"outcome={self.outcome}\texit_code={self.exit_code}\tstarted={self.started:.3f}"
            f"\tended={self.ended:.3f}\thost={printable(self.host)}\tcount={self.count}\n"
        )


def parse(text: str) -> list[Run]:
    """The runs in `text`. Damaged lines are left out."""
    runs = []
    for line in text.split("\n")[-2 * LENGTH : -1]:
        fields = dict(field.split("=", 1) for field in line.split("\t") if "=" in field)
        exit_code, count = parse_number(fields.get("exit_code", "")), parse_number(fields.get("count", ""))
        started, ended = _time(fields.get("started", "")), _time(fields.get("ended", ""))
        if fields.get("outcome") in OUTCOMES and exit_code is not None and count and started and ended:
            runs.append(Run(fields["outcome"], int(exit_code), started, ended, fields.get("host", ""), int(count)))
    return runs


def _time(text: str) -> float | None:
    seconds = parse_number(text, longest=14)
    return seconds if seconds and seconds < LATEST_TIME else None


def extended(runs: list[Run], run: Run) -> list[Run]:
    if runs and run.outcome == runs[-1].outcome and run.outcome not in STARTED_THE_JOB:
        streak = Run(run.outcome, run.exit_code, runs[-1].started, run.ended, run.host, runs[-1].count + 1)
        return [*runs[:-1], streak]
    runs = [*runs, run]
    while len(runs) > LENGTH:
        # The last success stays however old it is: alerts are timed from it.
        del runs[1 if runs[0] is latest(runs, (RAN,)) else 0]
    return runs


def latest(runs: list[Run], outcomes: tuple[str, ...]) -> Run | None:
    return next((run for run in reversed(runs) if run.outcome in outcomes), None)


def skips_in_a_row(runs: list[Run]) -> int:
    return runs[-1].count if runs and runs[-1].outcome == SKIPPED else 0
