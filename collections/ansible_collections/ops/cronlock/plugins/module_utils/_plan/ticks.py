"""Picks the ticks that a person means, from a job's ledger."""

from __future__ import annotations

import re
from itertools import islice, takewhile

from .._model import ledger, states
from .._model.job import Job
from .._model.ledger import LONGEST_REACH, MOST_TICKS, Ledger, Tick
from .._model.moments import Moment, in_zone, read_moment
from .._model.problems import Refusal, shown
from .._model.schedule import DAY

SHOWN = 20
_TICK_WITH_DEFAULT = re.compile(r"\$\{CRONLOCK_TICK:?[-=+]")


def ticks_between(book: Ledger, since: object, until: object) -> list[Tick]:
    """Return them oldest first. Without `since`, they are the last few."""
    first = _moment("since", since, book).first if since is not None else 0
    last = _moment("until", until, book).last if until is not None else book.now
    if until is not None and first > last:
        raise Refusal(f"since {shown(since)} is after until {shown(until)}", "swap them")
    moments = (tick for tick in takewhile(lambda tick: tick >= first, book.moments()) if tick <= last)
    return [book.tick(tick) for tick in reversed(list(islice(moments, SHOWN if since is None else None)))]


def tick_named(book: Ledger, typed: object) -> Tick:
    moment = _moment("tick", typed, book)
    its_time = f"tick {shown(typed)}"
    known = sorted(book.moments())
    found = [tick for tick in known if moment.first <= tick <= moment.last]
    coming = book.timeline.tick_after(book.now)
    is_coming = coming is not None and moment.first <= coming <= moment.last
    if len(found) == 1 and not is_coming:
        return book.tick(found[0])
    if found:
        several = [*found, coming] if coming and is_coming else found
        raise Refusal(f"{its_time} could be any of several", f"give its time, such as {_listed(several[:2], book)}")
    if is_coming or moment.first > book.now:
        raise Refusal(f"{its_time} is in the future", f"the latest is {_listed(known[-1:], book) or 'yet to come'}")
    if not known or moment.last < known[0]:
        raise _older_than_ledger(its_time, known, book)
    before = max(tick for tick in known if tick < moment.first)
    after = next((tick for tick in known if tick > moment.last), coming)
    nearest = _listed([before, after] if after else [before], book, " and ")
    raise Refusal(f"{its_time} is no time at which the job was due", f"the nearest are {nearest}")


def latest_missed(book: Ledger) -> Tick | None:
    present = states.present_tick(book)
    if present and present.is_free:
        return present
    return next((tick for tick in book.ticks() if tick.outcome in (ledger.MISSED, ledger.BLOCKED)), None)


def gap_between(book: Ledger, since: object, until: object) -> list[Tick]:
    """Return all the ticks that a backfill looks at, oldest first."""
    first = _moment("since", since, book).first
    if first > book.now:
        raise Refusal(f"since {shown(since)} is in the future", "give the day of the first tick to run")
    known = sorted(book.moments())
    spans = book.timeline.spans
    earlier = book.timeline.latest_of(spans[0], known[0] - 1) if known and spans else None
    # A date may well begin some hours before the job did.
    if earlier and earlier >= first and (earlier >= spans[0].since or spans[0].since - first > DAY):
        raise _older_than_ledger(f"since {shown(since)}", known, book)
    return ticks_between(book, since, until)


def is_to_fill(tick: Tick, with_failed: bool) -> bool:
    if tick.outcome in ledger.FAILURES:
        return with_failed
    return tick.outcome in (ledger.MISSED, ledger.PAUSED, ledger.BLOCKED)


def needs_a_tick(job: Job) -> bool:
    """Whether its command would take an empty CRONLOCK_TICK for a time."""
    return bool(re.search(r"\bCRONLOCK_TICK\b(?!=)", job.command)) and not _TICK_WITH_DEFAULT.search(job.command)


def _moment(option: str, typed: object, book: Ledger) -> Moment:
    return read_moment(option, typed, book.zone)


def _older_than_ledger(subject: str, known: list[int], book: Ledger) -> Refusal:
    reach = f"which has up to {MOST_TICKS} ticks and {LONGEST_REACH // DAY} days since the job was applied"
    oldest = f"the oldest is {_listed(known[:1], book)}" if known else "it has none yet"
    return Refusal(f"{subject} is older than the job's ledger, {reach}", oldest)


def _listed(ticks: list[int], book: Ledger, between: str = " or ") -> str:
    return between.join(in_zone(tick, book.zone) for tick in ticks)
