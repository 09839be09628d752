"""The first step of a launch: is the job due, and for which tick? It needs no lock, and no Redis."""

from __future__ import annotations

import time

from .._model.errors import GuardError
from .._model.job import PER_LAUNCH
from .._model.journal import Journal
from .._model.record import TYPE_CHECKING, Record
from .._model.schedule import MINUTE, REBOOT, Schedule
from .._model.text import parse_switch, printable, utc
from .._model.ticks import GIVE_UP_MARGIN, Launches, auto_deadline, give_up_time, latest_tick, next_tick
from .._store.system import NEVER, clock
from .._store.zones import checked_zone

if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Final, Literal

    from .._model.history import Launch
    from .._model.job import Job
    from .._store.record_files import JournalFile

    Caller = Literal["cron", "by_hand", "missed"]

# Who started the guard.
CRON: Final = "cron"
BY_HAND: Final = "by_hand"  # For a run that claims no tick.
FOR_MISSED_TICK: Final = "missed"


def timing_of(job: Job) -> Timing | None:
    """None for a job that has no ticks."""
    text = " ".join(job.schedule.lower().split())
    if text in ("", REBOOT):
        return None
    return Timing(Schedule(text), job.own_zone)


def give_up_at(timing: Timing | None) -> float:
    """On `clock`: until when to wait for a lock."""
    if timing is None:
        return NEVER
    return give_up_time(timing.on_clock(timing.next_tick), clock())


class Timing:
    def __init__(self, schedule: Schedule, zone_name: str) -> None:
        self.launched = time.time()
        self._launched_on_clock = clock()
        self._schedule = schedule
        self._zone = checked_zone(zone_name)
        self.tick = latest_tick(schedule, self.launched, self._zone)
        self.next_tick = next_tick(schedule, self.launched, self._zone)

    def on_clock(self, epoch: float) -> float:
        return self._launched_on_clock + epoch - self.launched

    def auto_timeout_at(self, claims_tick: bool) -> float:
        return self.on_clock(auto_deadline(self._schedule, self.launched, self._zone, claims_tick))

    def is_first_launch(self, catches_up: bool) -> bool:
        """For a gated job: whether this launch is on time for its tick."""
        return Launches(self._schedule, catches_up).is_first_for(self.tick, self.launched)

    def last_start_at(self, latest_delay: float) -> float:
        """On `clock`: so long after the tick, but in time to leave the lock to the next one."""
        return self.on_clock(min(self.tick + latest_delay, self.next_tick - GIVE_UP_MARGIN))

    def repeats(self, earlier: Launch) -> bool:
        """Whether cron has started the job in two minutes that are one tick to us, so that we disagree on the time."""
        if self._zone(self.tick - 1) != self._zone(int(self.launched)):
            return False  # Some crons start a job again when daylight saving begins or ends.
        return earlier.tick == self.tick and earlier.at // MINUTE < self.launched // MINUTE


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
