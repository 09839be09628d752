"""The first step of a launch: is the job due, and for which tick? It needs no lock, and no Redis."""

from __future__ import annotations

from .._core.errors import GuardError
from .._core.job import PER_LAUNCH
from .._core.journal import Journal
from .._core.record import TYPE_CHECKING, Record
from .._core.schedule import MINUTE
from .._core.text import parse_switch, printable, utc
from .base import NEVER

if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Final, Literal

    from .._core.job import Job
    from .reports.journal_file import JournalFile
    from .timing import Timing

    Caller = Literal["cron", "by_hand", "missed"]

# Who started the guard.
CRON: Final = "cron"
BY_HAND: Final = "by_hand"  # For a run that claims no tick.
FOR_MISSED_TICK: Final = "missed"


class Due(Record):
    caller: Caller = CRON
    tick: int | None = None  # The one to claim.
    next_tick: float = NEVER
    is_late: bool = False  # Then it may start only with proof that the tick has not run.
    waiting_tick: int | None = None  # For a run by hand: it is refused if this tick is yet to be caught up.
    has_lost_journal: bool = False  # For a late start: this host cannot tell what became of the tick.


def what_is_due(job: Job, timing: Timing | None, caller: Caller, file: JournalFile | None) -> Due | None:
    if timing is None and caller == FOR_MISSED_TICK:
        raise GuardError("--missed needs a job with a schedule that has ticks: apply the job again, or give --schedule")
    if timing is None:
        return Due(caller=caller)
    due = Due(caller=caller, tick=None if caller == BY_HAND else timing.tick, next_tick=timing.next_tick)
    if not job.is_gated or file is None:
        return due

    found = file.read()
    journal = found if found and found.is_about(job) else _begun_anew(job, timing, file)
    may_be_lost = _may_be_lost(job, journal, timing.tick)
    is_settled = timing.tick in journal.ticks and not may_be_lost
    is_in_window = timing.launched <= timing.tick + job.catch_up
    may_catch_up = is_in_window and (journal.vouches_for(timing.tick) or may_be_lost)
    if caller == FOR_MISSED_TICK:
        return due
    if caller == BY_HAND:
        return due.replace(waiting_tick=timing.tick) if may_catch_up and not is_settled else due
    if is_settled:
        return None
    if timing.is_first_launch(catches_up=bool(job.catch_up)) and not _is_from_before_the_job(job, timing, found):
        return due
    if may_catch_up or (is_in_window and found is None):
        return due.replace(is_late=True, has_lost_journal=found is None)
    return None


def why_nothing_is_due(job: Job, timing: Timing | None) -> str:
    coming = f" until {utc(timing.next_tick)}" if timing else ""
    return f"{job.label} is not due{coming}. {job.how_to_run_by_hand}"


def caller_of(variables: Mapping[str, str]) -> Caller:
    """`variables` are those of this one launch. In a config file, they would apply to every launch."""
    is_by_hand, is_for_missed_tick = (_is_on(name, variables.get(name, "")) for name in PER_LAUNCH)
    if is_for_missed_tick:
        return FOR_MISSED_TICK
    return BY_HAND if is_by_hand else CRON


def _is_on(name: str, text: str) -> bool:
    is_on = parse_switch(text)
    if is_on is None:
        raise GuardError(f"{name}={printable(text)} is not valid: give yes or no")
    return is_on


def _is_from_before_the_job(job: Job, timing: Timing, found: Journal | None) -> bool:
    """A first launch comes minutes after its tick if daylight saving skipped the time, or if cron is late."""
    if found is None or not found.is_about(job):
        return False
    # In the tick's own minute, cron has read this line in place of any earlier one.
    if timing.launched < timing.tick + MINUTE:
        return False
    # A `since` that is yet to come is from a wrong clock, and must not stop the job until then.
    return timing.tick < found.since <= timing.launched


def _may_be_lost(job: Job, journal: Journal, tick: int) -> bool:
    """Only the lock can tell a run that is going from one that was lost."""
    return journal.run is not None and journal.run.tick == tick and journal.run.may_start_again(job)


def _begun_anew(job: Job, timing: Timing, file: JournalFile) -> Journal:
    """The journal is gone, or is about another schedule, so it says nothing of the ticks before now."""
    empty = Journal(since=timing.launched)
    try:
        return file.update(lambda journal: (journal or empty).begun_anew(job, timing.launched))
    except OSError:
        return empty
