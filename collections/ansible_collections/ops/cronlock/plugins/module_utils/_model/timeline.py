"""The schedules that a job has had, each with its dates, and the ticks and periods that follow from them."""

from __future__ import annotations

from .record import TYPE_CHECKING, Record
from .schedule import DAY, HOUR, Schedule, ScheduleError, month_of, week_of
from .text import line_of, parse_fields, parse_number, parse_time, printable
from .ticks import latest_tick, next_tick

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from .job import Job
    from .ticks import Zone


class Span(Record):
    """A time in which a job was scheduled in one way. It lasts until the next begins."""

    since: float
    schedule: str
    zone: str = ""  # Empty for the host's.
    rule: str = ""  # That zone's offsets as a value of TZ, which outlasts a change of the host's. Empty if not known.
    catch_up: float = 0
    group: str = ""
    is_off: bool = False  # The job was disabled or gone.

    @property
    def times(self) -> str:
        """A short name for its schedule and zone."""
        from binascii import crc32  # A launch with nothing due does without it.

        return format(crc32(f"{self.schedule} {self.rule}".encode(errors="replace")), "x")

    def is_like(self, other: Span) -> bool:
        return self.replace(since=other.since) == other

    def line(self) -> str:
        return line_of(
            {
                "since": f"{self.since:.3f}",
                "off": int(self.is_off),
                "times": self.times,
                "catch_up": int(self.catch_up),
                "group": printable(self.group),
                "schedule": printable(self.schedule),
                "zone": printable(self.zone),
                "rule": printable(self.rule),
            }
        )


def parse_spans(text: str) -> tuple[Span, ...]:
    spans = []
    for fields in map(parse_fields, filter(None, text.split("\n"))):
        since = parse_time(fields.get("since", ""))
        if since is not None and "rule" in fields:
            texts = {name: fields.get(name, "") for name in ("schedule", "zone", "rule", "group")}
            catch_up = parse_number(fields.get("catch_up", "")) or 0
            spans.append(Span(since=since, catch_up=catch_up, is_off=fields.get("off") == "1", **texts))
    return tuple(spans)


def followed_by(spans: tuple[Span, ...], span: Span) -> tuple[Span, ...]:
    """Return the spans with that one as the present, unless it changes nothing."""
    last = spans[-1] if spans else None
    if last and last.is_like(span):
        return spans
    if last and not last.rule and (last.schedule, last.zone) == (span.schedule, span.zone):
        # Format 2 kept no rule, and of the options only whether the job claimed its ticks.
        known = span.replace(since=last.since, is_off=last.is_off, catch_up=min(last.catch_up, span.catch_up))
        return followed_by((*spans[:-1], known), span)
    # One that is yet to begin is from a wrong clock.
    return (*(earlier for earlier in spans if earlier.since < span.since), span)


def merged(own: tuple[Span, ...], fleets: Iterable[Span]) -> tuple[Span, ...]:
    """Join a host's spans and its fleet's. The later edit wins, but a job is not off while this host has it."""

    def is_on_here(moment: float) -> bool:
        present = _span_at(own, moment)
        return present is not None and not present.is_off

    spans: tuple[Span, ...] = ()
    shared = (span for span in fleets if not (span.is_off and is_on_here(span.since)))
    for span in sorted((*own, *shared), key=lambda span: span.since):
        spans = followed_by(spans, span)
    return spans


def _span_at(spans: tuple[Span, ...], moment: float) -> Span | None:
    return next((span for span in reversed(spans) if span.since <= moment), None)


def share_period(one: str, other: str) -> bool:
    """Whether two ticks are under different schedules or zones, and fall in one period. Takes their marks."""
    ones = one.split(",")
    others = other.split(",")
    shorter = min(len(ones), len(others)) - 1
    return shorter > 0 and ones[0] != others[0] and ones[shorter] == others[shorter]


_schedules: dict[str, Schedule | None] = {}


def _schedule_of(span: Span) -> Schedule | None:
    """None if it has no ticks."""
    if span.schedule not in _schedules:
        try:
            schedule = Schedule(span.schedule)
            _schedules[span.schedule] = schedule if schedule.ever_fires() else None
        except ScheduleError:
            _schedules[span.schedule] = None
    return _schedules[span.schedule]


class Timeline:
    def __init__(self, spans: tuple[Span, ...], zone_of: Callable[[Span], Zone]) -> None:
        self.spans = spans
        self.zone_of = zone_of
        self._stepped_over: dict[int, Span] | None = None

    def ticks_until(self, moment: float) -> Iterator[int]:
        """Yield the ticks that cron came by, newest first."""
        for span in reversed(self.spans):
            while moment >= span.since:
                tick = self.latest_of(span, moment)
                if tick is None or tick < span.since:
                    break
                yield tick
                moment = tick - 1
            moment = min(moment, span.since - 0.001)

    def latest(self, moment: float) -> int | None:
        return next(self.ticks_until(moment), None)

    def tick_after(self, moment: float) -> int | None:
        """Return the next tick that the job was or is meant to run."""
        ticks = [tick for tick in self.stepped_over() if tick > moment]
        for span in self.spans:
            tick = self.next_of(span, max(moment, span.since - 0.001))
            if tick is not None and not span.is_off and _span_at(self.spans, tick) is span:
                ticks.append(tick)
        return min(ticks, default=None)

    def span_of(self, tick: int) -> Span | None:
        """Return the span whose tick that is, if it is one's."""
        span = _span_at(self.spans, tick)
        if span and self.latest_of(span, tick) == tick:
            return span
        return self.stepped_over().get(tick)

    def stepped_over(self) -> dict[int, Span]:
        """Return the ticks that an edit moved into the past before they came, so that their period had none."""
        if self._stepped_over is None:
            self._stepped_over = {}
            for old, new in zip(self.spans, self.spans[1:]):
                if old.is_off or new.is_off or old.times == new.times:
                    continue
                passed = self.latest_of(new, new.since - 0.001)
                awaited = self.next_of(old, new.since - 0.001)
                if passed and awaited and share_period(self.mark(passed, new), self.mark(awaited, old)):
                    self._stepped_over[passed] = new
        return self._stepped_over

    def mark(self, tick: int, span: Span | None = None) -> str:
        """Name a tick's schedule, and its hour, day, week and month, as far as that schedule has a period."""
        span = span or self.span_of(tick)
        schedule = _schedule_of(span) if span else None
        if span is None or schedule is None:
            return ""
        wall = tick + self.zone_of(span)(tick)
        day = wall // DAY
        parts = (span.times, tick - wall % HOUR, day, week_of(day), month_of(day))
        return ",".join(map(str, parts[: schedule.period() + 1]))

    def rivals_of(self, tick: int, span: Span) -> list[int]:
        """Return the ticks of other schedules in the period of that one."""
        rivals = set()
        for other in self.spans:
            if other.is_off or other.times == span.times:
                continue
            # An hour is the same in every zone, but a day is the one that has the same date there.
            same_wall_time = tick + self.zone_of(span)(tick) - self.zone_of(other)(tick)
            for moment in (tick, same_wall_time):
                for near in (self.latest_of(other, moment), self.next_of(other, moment)):
                    is_its_tick = near and near != tick and _span_at(self.spans, near) is other
                    if near and is_its_tick and share_period(self.mark(tick, span), self.mark(near, other)):
                        rivals.add(near)
        return sorted(rivals)

    def latest_of(self, span: Span, moment: float) -> int | None:
        """By that span's schedule, whatever its dates."""
        schedule = _schedule_of(span)
        return latest_tick(schedule, moment, self.zone_of(span)) if schedule else None

    def next_of(self, span: Span, moment: float) -> int | None:
        schedule = _schedule_of(span)
        return next_tick(schedule, moment, self.zone_of(span)) if schedule else None


def end_of_window(job: Job, timeline: Timeline, tick: int) -> float | None:
    """Return until when a tick may be caught up, if at all. A longer `catch_up` does not revive what it had missed."""
    span = _span_at(timeline.spans, tick)
    window = min(span.catch_up, job.late_window) if span and not span.is_off else 0
    return tick + window if window else None
