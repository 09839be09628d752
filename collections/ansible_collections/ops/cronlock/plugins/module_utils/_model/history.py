"""A job's runs: how each ended, what it printed, and the lines in which they are stored."""

from __future__ import annotations

from .record import TYPE_CHECKING, Record
from .text import LATEST_TIME, parse_number, printable

if TYPE_CHECKING:
    from collections.abc import Callable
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
    ]
    Parser = Callable[[str], "list[Run]"]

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
STARTED_THE_JOB: Final = (RAN, FAILED, TIMED_OUT, STOPPED, LOCK_LOST)
OUTCOMES: Final = (*STARTED_THE_JOB, SKIPPED, RAN_ELSEWHERE, PORT_TAKEN, REDIS_DOWN, MISSED)
LENGTH = 50
LONGEST_NOTE = 400
_OUTCOME_NAMED: dict[str, Outcome] = {outcome: outcome for outcome in OUTCOMES}

LONGEST_TAIL = 16 * 1024


class Launch(Record):
    """When cron started a guard, and the tick that the guard took that start to be for."""

    at: int
    tick: int


class Run(Record):
    """One launch, or `count` launches in a row that did not start the job for the same reason."""

    outcome: Outcome
    exit_code: int
    started: float
    ended: float
    host: str
    count: int = 1
    launch: Launch | None = None  # The last of them. Only a host's own history of a job with ticks has it.
    attempts: int = 1
    note: str = ""  # Why, where the outcome alone does not say.
    job: str = ""  # Its name, in the history of a key, which several jobs may share.
    output: str | None = None  # The end of what it printed, safe to show, if that was kept and asked for.
    is_output_cut: bool = False

    @property
    def duration(self) -> float:
        return max(self.ended - self.started, 0)

    @property
    def has_started(self) -> bool:
        return self.outcome in STARTED_THE_JOB

    def line(self) -> str:
        line = (
            f"outcome={self.outcome}\texit_code={self.exit_code}\tstarted={self.started:.3f}"
            f"\tended={self.ended:.3f}\thost={printable(self.host)}\tcount={self.count}"
        )
        if self.launch:
            line += f"\tlaunched={self.launch.at}\ttick={self.launch.tick}"
        if self.attempts > 1:
            line += f"\tattempts={self.attempts}"
        if self.note:
            line += f"\tnote={printable(self.note)[:LONGEST_NOTE]}"
        return line + "\n"


def vanished_run(host: str, name: str, started: float) -> Run:
    """Return the record of a run that did not live to write one."""
    return Run(outcome=LOCK_LOST, exit_code=0, started=started, ended=started, host=host, job=name)


def parse(text: str) -> list[Run]:
    """The runs in `text`. Damaged lines are left out."""
    runs = map(_run_of, text.split("\n")[-2 * LENGTH : -1])
    return [run for run in runs if run]


def parse_latest(text: str, most: int = 1) -> list[Run]:
    """Only the last `most` runs of each outcome, to spare parsing the others. A job's state rests on the last."""
    newest_first: list[Run] = []
    counts: dict[str, int] = {}
    for line in reversed(text.split("\n")[-2 * LENGTH : -1]):
        outcome_field = line.partition("\t")[0]
        if counts.get(outcome_field) == most:
            continue
        run = _run_of(line)
        if run:
            newest_first.append(run)
            counts[outcome_field] = counts.get(outcome_field, 0) + 1
    return list(reversed(newest_first))


def extended(text: str, run: Run) -> str:
    """That history with one more run. It is done at every launch, so it parses no more lines than it must."""
    lines = [f"{line}\n" for line in text.split("\n")[-2 * LENGTH : -1] if line.startswith("outcome=")]
    last = _run_of(lines[-1].rstrip("\n")) if lines and run.outcome not in STARTED_THE_JOB else None
    if last and last.outcome == run.outcome:
        lines[-1] = run.replace(started=last.started, count=last.count + 1).line()
    else:
        lines.append(run.line())
    kept = lines[-LENGTH:]
    successes = [line for line in lines if line.startswith(f"outcome={RAN}\t")]
    if successes and successes[-1] not in kept:  # The last success stays however old it is: alerts are timed from it.
        kept[0] = successes[-1]
    return "".join(kept)


def latest(runs: list[Run], outcomes: tuple[Outcome, ...]) -> Run | None:
    return next((run for run in reversed(runs) if run.outcome in outcomes), None)


def last_run(runs: list[Run]) -> Run | None:
    """The last launch that started the job, or that its port or Redis kept from starting it."""
    return latest(runs, (*STARTED_THE_JOB, PORT_TAKEN, REDIS_DOWN))


def skips_in_a_row(runs: list[Run]) -> int:
    return runs[-1].count if runs and runs[-1].outcome == SKIPPED else 0


def _run_of(line: str) -> Run | None:
    fields = dict(field.split("=", 1) for field in line.split("\t") if "=" in field)
    outcome = _OUTCOME_NAMED.get(fields.get("outcome", ""))
    exit_code = parse_number(fields.get("exit_code", ""))
    count = parse_number(fields.get("count", ""))
    started = _time(fields.get("started", ""))
    ended = _time(fields.get("ended", ""))
    if not (outcome and count and started and ended) or exit_code is None:
        return None
    launched = _time(fields.get("launched", ""))
    tick = _time(fields.get("tick", ""))
    return Run(
        outcome=outcome,
        exit_code=int(exit_code),
        started=started,
        ended=ended,
        host=fields.get("host", ""),
        count=int(count),
        launch=Launch(at=int(launched), tick=int(tick)) if launched and tick else None,
        attempts=int(parse_number(fields.get("attempts", "")) or 1),
        note=fields.get("note", ""),
        job=fields.get("job", ""),
    )


def _time(text: str) -> float | None:
    seconds = parse_number(text, longest=14)
    return seconds if seconds and seconds < LATEST_TIME else None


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
