"""Picks the ticks that a person means, from a job's ledger."""

from __future__ import annotations

from itertools import islice, takewhile

from .._model.ledger import Ledger, Tick
from .._model.moments import Moment, read_moment
from .._model.problems import Refusal, shown

SHOWN = 20


def ticks_between(ledger: Ledger, since: object, until: object) -> list[Tick]:
    """Return them oldest first. Without `since`, they are the last few."""
    first = _moment("since", since, ledger).first if since is not None else 0
    last = _moment("until", until, ledger).last if until is not None else ledger.now
    if until is not None and first > last:
        raise Refusal(f"since {shown(since)} is after until {shown(until)}", "swap them")
    moments = (tick for tick in takewhile(lambda tick: tick >= first, ledger.moments()) if tick <= last)
    return [ledger.tick(tick) for tick in reversed(list(islice(moments, SHOWN if since is None else None)))]


def _moment(option: str, typed: object, ledger: Ledger) -> Moment:
    return read_moment(option, typed, ledger.zone)
