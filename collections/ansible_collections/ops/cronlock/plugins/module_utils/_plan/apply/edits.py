"""What a new schedule or time zone does to a job's next runs, in words for whoever makes the edit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._crontab.faults import meaning_of
from ..._crontab.table import Row
from ..._model.job import Job
from ..._model.ledger import Ledger
from ..._model.problems import shown
from ..._model.schedule import DAY, HOUR
from ..._model.text import duration, utc
from ..._model.timeline import share_period
from .request import Wanted
from .schedules import has_h

_PERIODS = (("", 0), ("hour", HOUR), ("day", DAY), ("week", 7 * DAY), ("month", 28 * DAY))


def moves_of_h(wanted: Wanted, earlier: Sequence[Row], job: Job) -> Iterator[str]:
    depends_on_name = has_h(wanted.typed_schedule)
    for row in earlier:
        is_renamed = row.managed_job is not None and row.name != job.name
        if is_renamed and depends_on_name and meaning_of(row.schedule) != meaning_of(job.schedule):
            yield (
                f"H goes by the name, so its schedule moves from {shown(row.schedule)} to {shown(job.schedule)}: to "
                "keep the old times, write them in place of H"
            )


def effects_of_edit(ledger: Ledger) -> Iterator[str]:
    """`ledger` is the job's as it will be. Its last span begins now."""
    timeline = ledger.timeline
    old, new = timeline.spans[-2:]
    coming = timeline.next_of(new, ledger.now)
    last = timeline.latest(new.since - 1)
    if coming is None or old.is_off or new.is_off:
        return
    mark = timeline.mark(coming, new)
    old_mark = timeline.mark(timeline.next_of(old, ledger.now) or 0, old)
    period, length = _PERIODS[max(min(mark.count(","), old_mark.count(",")), 0)]
    for tick, span in timeline.stepped_over().items():
        if span is new and ledger.tick(tick).is_free:
            yield (
                f"this {period} now has no run, as its new time, {utc(tick)}, has passed. That tick counts as missed, "
                f"and its next run is at {utc(coming)}"
            )
    if last is None or ledger.tick(last).is_free:
        return
    if not share_period(timeline.mark(last), mark):
        if coming - last < length / 2:
            yield f"its next run, at {utc(coming)}, comes only {duration(coming - last)} after the one of {utc(last)}"
    elif ledger.job.has_one_run_a_period:
        yield (
            f"it has had this {period}'s run, at {utc(last)}, so its tick of {utc(coming)} is superseded. Its next run "
            f"is at {utc(timeline.next_of(new, coming) or coming)}"
        )
    else:
        yield (
            f"it has had this {period}'s run, at {utc(last)}, and runs again at {utc(coming)}, as it would under plain "
            f"cron: with catch_up or timezone, a solo job runs once a {period}"
        )
