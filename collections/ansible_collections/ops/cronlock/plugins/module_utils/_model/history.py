"""A job's runs: how each ended, what it printed, and the lines in which they are stored."""

from __future__ import annotations

from .record import TYPE_CHECKING, Record
from .text import parse_fields, parse_number, parse_time, printable

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Final, Literal

    Outcome = Literal[
        "ran",
        "failed",
        "timed_out",
        "stopped",
        "lock_lost",
        "skipped",
        "ran_elsewhere",
        "port_taken",
        "redis_down",
        "missed",
        "superseded",
        "waited",
        "running",
    ]

RAN: Final = "ran"
FAILED: Final = "failed"
TIMED_OUT: Final = "timed_out"
STOPPED: Final = "stopped"
LOCK_LOST: Final = "lock_lost"
SKIPPED: Final = "skipped"
RAN_ELSEWHERE: Final = "ran_elsewhere"
PORT_TAKEN: Final = "port_taken"
REDIS_DOWN: Final = "redis_down"
MISSED: Final = "missed"
SUPERSEDED: Final = "superseded"
WAITED: Final = "waited"  # For a job that it follows.
RUNNING: Final = "running"  # Only kept output has it, until its run has ended.
FAILURES: Final = (FAILED, TIMED_OUT, STOPPED, LOCK_LOST)
STARTED_THE_JOB: Final = (RAN, *FAILURES)
COULD_NOT_START: Final = (PORT_TAKEN, REDIS_DOWN, MISSED)
GAVE_WAY: Final = (SKIPPED, RAN_ELSEWHERE, SUPERSEDED, WAITED)  # As a guard is meant to.
OUTCOMES: Final = (*STARTED_THE_JOB, *COULD_NOT_START, *GAVE_WAY, RUNNING)

# What kept a job from starting, where that decides what becomes of its tick.
OTHER_JOB: Final = "other_job"  # It had the lock, or the group's.
OPERATOR: Final = "stop"  # Only a person starts the tick now.
PAST_RUN: Final = "past_run"  # A run for an earlier tick had the lock. Whoever started that makes up for this one.
HALT: Final = "halt"  # The job was paused, disabled or removed while the launch waited.
DOUBT: Final = "doubt"  # The tick may have run.

NO_TICK = 0  # Of a run by hand.
SHOWN = 50
KEPT = 1100  # Enough for 1,000 ticks, and some runs by hand.
MOST_LINES = 1200  # The oldest go many at a time, so that most launches only append.
LONGEST_NOTE = 400
LARGEST_SKEW = 300  # Between a host's clock and Redis's.
_OUTCOME_NAMED: dict[str, Outcome] = {outcome: outcome for outcome in OUTCOMES}

LONGEST_TAIL = 16 * 1024


class Run(Record):
    """One launch, or `count` launches in a row that did not start the job for the same reason."""

    outcome: Outcome
    exit_code: int
    started: float
    ended: float
    host: str
    count: int = 1
    tick: int | None = None  # Of the last of them. None if the guard was not told its schedule, or was of format 2.
    period: str = ""  # That tick's mark, if the job has one run for each period.
    is_past: bool = False  # A person ran it when a later tick had come, so it says nothing of how the job is doing.
    launched: int = 0  # When cron started the guard. Only a host's own history of a fleet job has it.
    cause: str = ""
    attempts: int = 1
    note: str = ""  # Why, where the outcome alone does not say.
    job: str = ""  # Its name, in the history of a key, which several jobs may share.
    output: str | None = None  # The end of what it printed, safe to show, if that was kept and asked for.
    is_output_cut: bool = False

    @property
    def duration(self) -> float:
        return max(self.ended - self.started, 0)

    @property
    def earliest(self) -> float:
        """When its launch was due. A member of a group starts later."""
        return min(self.tick or self.started, self.started)

    @property
    def has_started(self) -> bool:
        return self.outcome in STARTED_THE_JOB

    def line(self) -> str:
        line = (
            f"outcome={self.outcome}\texit_code={self.exit_code}\tstarted={self.started:.3f}"
            f"\tended={self.ended:.3f}\thost={printable(self.host)}\tcount={self.count}"
        )
        if self.tick is not None:
            line += f"\ttick={self.tick}"
        details = {"period": self.period, "past": int(self.is_past), "launched": self.launched, "cause": self.cause}
        line += "".join(f"\t{name}={value}" for name, value in details.items() if value)
        if self.attempts > 1:
            line += f"\tattempts={self.attempts}"
        if self.note:
            line += f"\tnote={as_stored(self.note)}"
        return line + "\n"


class Log(Record):
    """Stored runs, oldest first."""

    runs: tuple[Run, ...] = ()
    read_since: float = 0  # What is stored of earlier ticks was not read.
    is_long: bool = False  # It may have lost its beginning, but for the last success.

    @property
    def whole_since(self) -> float | None:
        """From when no launch is missing. None if it is empty."""
        runs = self.runs[1:] if self.is_long else self.runs
        return runs[0].started if runs else None


def as_stored(note: str) -> str:
    return printable(note)[:LONGEST_NOTE]


def parse(text: str) -> list[Run]:
    """The runs in `text`. Damaged lines are left out."""
    return list(parse_log(text).runs)


def parse_log(text: str, depth: int = MOST_LINES) -> Log:
    """Read back only until `depth` launches by cron are found, and of the rest the last start and the last success."""
    lines = text.split("\n")[-2 * MOST_LINES : -1]
    is_long = len(lines) >= SHOWN
    newest_first = []
    read_since = 0.0
    while lines and not read_since:
        run = _run_of(lines.pop())
        if run is None:
            continue
        newest_first.append(run)
        if run.tick != NO_TICK and not run.is_past:
            depth -= 1
        if depth == 0 and lines:
            read_since = run.earliest
    for outcomes in (STARTED_THE_JOB, (RAN,)):
        if not any(run.outcome in outcomes and not run.is_past for run in newest_first):
            newest_first += parse(_last_line_of(lines, outcomes) + "\n") if lines else []
    return Log(runs=tuple(reversed(newest_first)), read_since=read_since, is_long=is_long)


def _last_line_of(lines: list[str], outcomes: tuple[Outcome, ...]) -> str:
    starts = tuple(f"outcome={outcome}\t" for outcome in outcomes)
    return next((line for line in reversed(lines) if line.startswith(starts) and "\tpast=" not in line), "")


def extended(text: str, run: Run) -> str:
    """That history with one more run. It is done at every launch, so it parses no more lines than it must."""
    lines = [line for line in text.split("\n")[:-1] if line.startswith("outcome=")]
    last = _run_of(lines[-1]) if lines else None
    is_repeatable = run.outcome not in (*STARTED_THE_JOB, SUPERSEDED)
    if last and is_repeatable and (last.outcome, last.cause, last.is_past) == (run.outcome, run.cause, run.is_past):
        run = run.replace(started=last.started, count=last.count + 1)
        lines.pop()
    elif last and last.outcome == WAITED and run.has_started and last.earliest == run.tick:
        lines.pop()  # The wait is over. With two records for each tick, a ledger would reach back half as far.
    return _bounded([*lines, run.line()[:-1]])


def joined(*texts: str) -> str:
    """One history with the runs of them all, each once."""
    runs = {(run.started, run.outcome): run for text in texts for run in parse(text)}
    return _bounded([run.line()[:-1] for run in sorted(runs.values(), key=lambda run: run.ended)])


def _bounded(lines: list[str]) -> str:
    kept = lines[-KEPT:] if len(lines) > MOST_LINES else lines
    success = _last_line_of(lines, (RAN,)) if kept is not lines else ""
    if success and success not in kept:  # The last success stays however old it is: alerts are timed from it.
        kept[0] = success
    return "\n".join([*kept, ""])


def latest(runs: Sequence[Run], outcomes: tuple[Outcome, ...]) -> Run | None:
    return next((run for run in reversed(runs) if run.outcome in outcomes), None)


def of_the_present(runs: Iterable[Run], now: float) -> list[Run]:
    """Leave out the runs for old ticks, and those under a clock that was ahead."""
    return [run for run in runs if not run.is_past and run.started <= now + LARGEST_SKEW]


def skips_in_a_row(runs: Sequence[Run]) -> int:
    return runs[-1].count if runs and runs[-1].outcome == SKIPPED else 0


def _run_of(line: str) -> Run | None:
    fields = parse_fields(line)
    outcome = _OUTCOME_NAMED.get(fields.get("outcome", ""))
    exit_code = parse_number(fields.get("exit_code", ""))
    count = parse_number(fields.get("count", ""))
    started = parse_time(fields.get("started", ""))
    ended = parse_time(fields.get("ended", ""))
    if not (outcome and count and started and ended) or exit_code is None:
        return None
    tick = parse_time(fields.get("tick", ""))
    return Run(
        outcome=outcome,
        exit_code=int(exit_code),
        started=started,
        ended=ended,
        host=fields.get("host", ""),
        count=int(count),
        tick=None if tick is None else int(tick),
        period=fields.get("period", ""),
        is_past="past" in fields,
        launched=int(parse_time(fields.get("launched", "")) or 0),
        cause=fields.get("cause", ""),
        attempts=int(parse_number(fields.get("attempts", "")) or 1),
        note=fields.get("note", ""),
        job=fields.get("job", ""),
    )


class Tail(Record):
    data: bytes = b""
    cut: int = 0  # How many bytes came before it.

    def extended(self, more: bytes) -> Tail:
        data = (self.data + more[-LONGEST_TAIL:])[-LONGEST_TAIL:]
        return Tail(data=data, cut=self.cut + len(self.data) + len(more) - len(data))

    def text(self) -> str:
        """Valid Unicode, without secrets, and with no control character but tabs and line ends."""
        from .secrets import redacted  # It needs `re`, which a guard that only keeps output does without.

        text = self.data.decode(errors="backslashreplace").replace("\r\n", "\n")
        if self.cut:  # The cut may have parted a secret from the name by which it would be known.
            text = text.partition("\n")[2] or text
        return "".join(map(_visible, redacted(text)))


def _visible(char: str) -> str:
    if char.isprintable() or char in "\t\n":
        return char
    return char.encode("unicode_escape").decode()
