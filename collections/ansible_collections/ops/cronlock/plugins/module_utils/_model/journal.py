"""What a host remembers of a job's ticks, in two pages of tab-separated `name=value` fields.

The first has what launches change, and the second the job's schedules and pauses.
"""

from __future__ import annotations

from . import history
from .record import TYPE_CHECKING, Record
from .text import LATEST_TIME, line_of, parse_fields, parse_number, parse_time, printable
from .timeline import Span, parse_spans

if TYPE_CHECKING:
    from typing import Final, Literal

    from .history import Run
    from .job import Job

    Interval = tuple[float, float]
    Phase = Literal["running", "group", "retry", "background"]

# What the holder of a lock is doing.
RUNNING: Final = "running"
WAITING_FOR_GROUP: Final = "group"
WAITING_TO_RETRY: Final = "retry"
IN_BACKGROUND: Final = "background"  # The command has ended, and what it left behind has not.
PHASES: dict[str, Phase] = {phase: phase for phase in (RUNNING, WAITING_FOR_GROUP, WAITING_TO_RETRY, IN_BACKGROUND)}

FORMAT = "1"
MOST_TICKS = 200  # Cron repeats launches if the clock is set back by up to 3 hours.
MOST_LOSSES = 3
MOST_UNRECORDED = 5
MOST_PAUSES = 60
MOST_NAMES = 10
_BETWEEN_NAMES = "\x1f"
# A page is one write, always of this size, so that a crash or a full disk cannot leave half of it.
PAGE_SIZE = 4096
NO_PROOF = int(LATEST_TIME) - 1


class OpenRun(Record):
    """A solo run that has begun and not ended. If its port is free all the same, it was lost."""

    started: float
    tick: int | None = None
    attempt: int = 1
    losses: int = 0  # How often its tick was lost before.
    phase: Phase = RUNNING
    is_past: bool = False
    is_recorded: bool = False  # A shutdown cut it short. It stays open only so that it may start again.

    @property
    def has_started(self) -> bool:
        """Whether the job has, for this tick."""
        return self.phase != WAITING_FOR_GROUP or self.losses > 0

    def is_given_up(self, job: Job) -> bool:
        """If it was lost: whether that was once too often."""
        return job.rerun_if_lost and self.phase != WAITING_FOR_GROUP and self.losses + 1 >= MOST_LOSSES

    def may_start_again(self, job: Job) -> bool:
        """If it was lost."""
        return not self.has_started or (job.rerun_if_lost and not self.is_given_up(job))


class Journal(Record):
    ticks: tuple[int, ...] = ()  # The last that this host has claimed, or knows to be claimed for good.
    forgotten: int = 0  # The newest that has had to make room there, or NO_PROOF.
    closed: int = 0  # The latest that cron's launches are done with, though they did not claim it.
    run: OpenRun | None = None
    first_start: float = 0  # If the history begins later, it has lost runs.
    unrecorded: tuple[Run, ...] = ()  # The last for which the history had no room.
    gap: Interval = (0, 0)  # That of the runs for which there was no room here either.

    spans: tuple[Span, ...] = ()
    pauses: tuple[Interval, ...] = ()  # Those that are over. The crontab has the present one.
    halted_at: float = 0  # While it is paused, disabled or gone: since when. A launch that waits then gives up.
    former_names: tuple[str, ...] = ()  # Newest first. Other hosts may still have the job under any.
    former_id: str = ""  # A run that began before `moved_at` leaves its record under this one.
    moved_at: float = 0

    @property
    def formerly(self) -> str:
        """Its former names as Redis takes them."""
        return "\n".join(self.former_names)

    def with_former_names(self, names: tuple[str, ...], present: str) -> Journal:
        known = dict.fromkeys(map(printable, (*names, *self.former_names)))
        return self.replace(former_names=tuple(name for name in known if name != printable(present))[:MOST_NAMES])

    def with_tick(self, tick: int) -> Journal:
        ticks = (*self.without_tick(tick).ticks, tick)
        forgotten = tick - 1 if self.forgotten == NO_PROOF else self.forgotten
        if len(ticks) > MOST_TICKS:
            # A tick from a clock that was far ahead must not cast doubt on all the ticks before it.
            forgotten = ticks[0] if ticks[0] < max(ticks[1:]) else forgotten
        return self.replace(ticks=ticks[-MOST_TICKS:], forgotten=forgotten)

    def without_tick(self, tick: int) -> Journal:
        return self.replace(ticks=tuple(each for each in self.ticks if each != tick))

    def with_unrecorded(self, run: Run) -> Journal:
        runs = (*self.unrecorded, run.replace(note=""))
        if len(runs) <= MOST_UNRECORDED:
            return self.replace(unrecorded=runs)
        return self.replace(unrecorded=runs[1:], gap=(self.gap[0] or runs[0].started, runs[0].ended))

    def first_page(self) -> bytes:
        # A guard of format 2 that is running during an upgrade needs the first five fields, to close its run.
        span = self.spans[-1] if self.spans else Span(since=0, schedule="")
        fields: dict[str, object] = {
            "format": FORMAT,
            "since": f"{span.since:.3f}",
            "schedule": "" if span.is_off or span.rule else printable(span.schedule),
            "zone": printable(span.zone),
            "gated": int(span.catch_up > 0),
            "ticks": ",".join(map(str, self.ticks)),
            "forgotten": self.forgotten,
            "closed": self.closed,
            "first_start": f"{self.first_start:.3f}",
            "gap": _text_of([self.gap]),
        }
        if self.run:
            fields["started"] = f"{self.run.started:.3f}"
            fields["tick"] = "" if self.run.tick is None else self.run.tick
            fields["attempt"] = self.run.attempt
            fields["losses"] = self.run.losses
            fields["phase"] = self.run.phase
            fields["past"] = int(self.run.is_past)
            fields["recorded"] = int(self.run.is_recorded)
        return _page(line_of(fields), [run.line() for run in self.unrecorded])

    def has_second_page_of(self, other: Journal) -> bool:
        fields = ("spans", "pauses", "halted_at", "former_names", "moved_at")
        return all(getattr(self, name) == getattr(other, name) for name in fields)

    def second_page(self) -> bytes:
        fields: dict[str, object] = {
            "pauses": _text_of(list(self.pauses[-MOST_PAUSES:])),
            "halted_at": f"{self.halted_at:.3f}",
            "former_names": _BETWEEN_NAMES.join(self.former_names),
            "former_id": self.former_id,
            "moved_at": f"{self.moved_at:.3f}",
        }
        return _page(line_of(fields), [span.line() for span in self.spans])


def _page(heading: str, lines: list[str]) -> bytes:
    """Leave out the oldest lines until it fits."""
    while True:
        page = "".join([heading, *lines]).encode(errors="replace")
        if len(page) <= PAGE_SIZE or not lines:
            return page[:PAGE_SIZE].ljust(PAGE_SIZE, b"\n")
        lines = lines[1:]


def parse(data: bytes) -> Journal | None:
    """None if it is empty or damaged: half a journal proves nothing."""
    line, newline, unrecorded = data[:PAGE_SIZE].decode(errors="replace").partition("\n")
    fields = parse_fields(line)
    since = parse_time(fields.get("since", ""))
    ticks = [parse_number(tick) for tick in fields.get("ticks", "?").split(",") if tick]
    if not newline or fields.get("format") != FORMAT or since is None or None in ticks:
        return None
    heading, newline, spans = data[PAGE_SIZE:].decode(errors="replace").partition("\n")
    fields.update(parse_fields(heading))
    return Journal(
        ticks=tuple(int(tick) for tick in ticks if tick),
        forgotten=int(parse_number(fields.get("forgotten", "")) or 0),
        closed=int(parse_time(fields.get("closed", "")) or 0),
        run=_open_run(fields),
        first_start=parse_time(fields.get("first_start", "")) or 0,
        unrecorded=tuple(history.parse(unrecorded.strip("\n") + "\n")),
        gap=next(iter(_intervals(fields.get("gap", ""))), (0, 0)),
        spans=parse_spans(spans.rstrip("\n")) or _spans_of_format_2(fields, since),
        pauses=_intervals(fields.get("pauses", "")),
        halted_at=parse_time(fields.get("halted_at", "")) or 0,
        former_names=tuple(filter(None, fields.get("former_names", "").split(_BETWEEN_NAMES))),
        former_id=fields.get("former_id", ""),
        moved_at=parse_time(fields.get("moved_at", "")) or 0,
    )


def _spans_of_format_2(fields: dict[str, str], since: float) -> tuple[Span, ...]:
    if not fields.get("schedule"):
        return ()
    catch_up = LATEST_TIME if fields.get("gated") == "1" else 0  # As long as the job's own.
    return (Span(since=since, schedule=fields["schedule"].lower(), zone=fields.get("zone", ""), catch_up=catch_up),)


def _text_of(intervals: list[Interval]) -> str:
    return ",".join(f"{start:.0f}-{end:.0f}" for start, end in intervals)


def _intervals(text: str) -> tuple[Interval, ...]:
    pairs = (item.partition("-") for item in text.split(",") if item)
    return tuple((parse_time(start) or 0, parse_time(end) or 0) for start, dash, end in pairs)


def _open_run(fields: dict[str, str]) -> OpenRun | None:
    started = parse_time(fields.get("started", ""))
    if started is None:
        return None
    tick = parse_time(fields.get("tick", ""))
    return OpenRun(
        started=started,
        tick=None if tick is None else int(tick),
        attempt=int(parse_number(fields.get("attempt", "")) or 1),
        losses=int(parse_number(fields.get("losses", "")) or 0),
        phase=PHASES.get(fields.get("phase", ""), RUNNING),
        is_past=fields.get("past") == "1",
        is_recorded=fields.get("recorded") == "1",
    )
