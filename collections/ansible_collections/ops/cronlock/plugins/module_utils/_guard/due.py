"""The first step of a launch: is the job due, and for which tick? It needs no lock, and no Redis."""

from __future__ import annotations

import time

from .._model.errors import GuardError
from .._model.history import NO_TICK
from .._model.job import AGAIN, PER_LAUNCH, PERIOD, SOLO
from .._model.journal import NO_PROOF, Journal
from .._model.record import TYPE_CHECKING, Record
from .._model.schedule import MINUTE, REBOOT, Schedule
from .._model.text import parse_switch, parse_time, printable, utc
from .._model.ticks import GIVE_UP_MARGIN, MISSED_AFTER, Launches, auto_deadline, give_up_time, latest_tick, next_tick
from .._model.timeline import end_of_window
from .._store.system import NEVER, clock
from .._store.zones import checked_zone, span_of, spans_up_to, timeline_of

if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Final, Literal

    from .._model.history import Run
    from .._model.job import Job
    from .._model.timeline import Timeline
    from .._store.record_files import JobFiles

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
    return Timing(text, job.own_zone)


def give_up_at(timing: Timing | None) -> float:
    """On `clock`: until when to wait for a lock."""
    if timing is None:
        return NEVER
    return give_up_time(timing.on_clock(timing.next_tick), clock())


class Timing:
    def __init__(self, text: str, zone_name: str) -> None:
        schedule = Schedule(text)
        self.text = text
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

    def is_first_launch(self, job: Job) -> bool:
        """For a gated job: whether this launch is on time for its tick."""
        return Launches(job, self._schedule).is_first_for(self.tick, self.launched)

    def last_start_at(self, latest: float = NEVER) -> float:
        """On `clock`: by that epoch, and in time to leave the lock to the next tick."""
        return self.on_clock(min(latest, self.next_tick - GIVE_UP_MARGIN))

    def repeats(self, earlier: Run) -> bool:
        """Whether cron has started the job in two minutes that are one tick to us, so that we disagree on the time."""
        if self._zone(self.tick - 1) != self._zone(int(self.launched)):
            return False  # Some crons start a job again when daylight saving begins or ends.
        return earlier.tick == self.tick and 0 < earlier.launched // MINUTE < self.launched // MINUTE


class Due(Record):
    caller: Caller = CRON
    tick: int | None = None  # The one to claim.
    timeline: Timeline = timeline_of(())
    period: str = ""  # The tick's mark, if the job has one run for each period.
    is_again: bool = False  # A person wants it run, whatever became of it.
    seen_start: float = 0  # Unless it has started since this run, which they saw as its last.
    is_past: bool = False  # A later tick has come.
    is_late: bool = False  # Then it may start only with proof that the tick has not run.
    latest_start: float = NEVER
    is_before_journal: bool = False  # For a late start: this host did not have the job then, or has forgotten.
    is_over: bool = False  # The time to start it has passed. The launch only looks whether it was missed.
    waiting_tick: int | None = None  # For a run by hand: it is refused if this tick is yet to be caught up.

    @property
    def tick_on_record(self) -> int | None:
        return NO_TICK if self.caller == BY_HAND else self.tick

    @property
    def depth(self) -> int:
        """How many launches back the job's records must be read, to know what became of the tick and its period."""
        return 20 if self.caller == CRON else 10_000


def what_is_due(job: Job, timing: Timing | None, asked: Due, files: JobFiles | None) -> Due | None:
    """`asked` is what `asked_of` returned."""
    if timing is None and asked.caller == FOR_MISSED_TICK:
        raise GuardError("--missed needs a job with a schedule that has ticks: apply the job again, or give --schedule")
    if timing is None:
        return asked
    found = files.journal.read() if files else None
    journal = _brought_up_to_date(job, timing, asked.caller, files, found)
    due = asked.replace(timeline=timeline_of(journal.spans))
    latest = due.timeline.latest(timing.launched)
    if asked.caller == FOR_MISSED_TICK:
        if asked.tick and asked.tick > timing.launched:
            raise GuardError(f"the tick of {utc(asked.tick)} has not come yet")
        present = latest or timing.tick
        return _for_tick(job, due.replace(is_past=(asked.tick or present) < present), asked.tick or present)
    if not job.is_gated:
        return due if asked.caller == BY_HAND else _for_tick(job, due, timing.tick)

    late = _late_start(job, timing, due, journal, is_journal_new=found is None)
    if asked.caller == BY_HAND:
        return due.replace(waiting_tick=late.tick, is_before_journal=late.is_before_journal) if late else due
    is_new_to_cron = found is not None and found.spans == journal.spans and _is_from_before_the_job(timing, due)
    if timing.is_first_launch(job) and not is_new_to_cron:
        due = due.replace(latest_start=timing.tick + job.late_window if job.late_window else NEVER)
        return None if _is_settled(job, journal, timing.tick) else _for_tick(job, due, timing.tick)
    if late and late.tick:
        return _for_tick(job, late, late.tick)
    if latest and job.tells_of_missed_ticks and not _is_settled(job, journal, latest):
        over_at = (end_of_window(job, due.timeline, latest) or latest) + MISSED_AFTER
        return due.replace(tick=latest, is_over=True) if timing.launched > over_at else None
    return None


def _late_start(job: Job, timing: Timing, due: Due, journal: Journal, is_journal_new: bool) -> Due | None:
    """Only the latest tick is caught up. It may be one of the schedule that the job had before an edit."""
    tick = due.timeline.latest(timing.launched)
    until = end_of_window(job, due.timeline, tick) if tick else None
    # Redis knows whether a fleet had the job before this host did. solo can only say that it does not know.
    if tick is None and job.late_window and (is_journal_new if job.guard == SOLO else job.is_managed):
        due = due.replace(is_before_journal=True)
        tick = timing.tick
        until = tick + job.late_window
    if tick is None or until is None or timing.launched > until or _is_settled(job, journal, tick):
        return None
    return due.replace(tick=tick, is_late=True, latest_start=until)


def _for_tick(job: Job, due: Due, tick: int) -> Due:
    if not job.has_one_run_a_period:
        return due.replace(tick=tick, period="")
    period = due.timeline.mark(tick) or due.period or due.timeline.mark(tick, span_of(job, tick))
    return due.replace(tick=tick, period=period)


def _is_settled(job: Job, journal: Journal, tick: int) -> bool:
    # Only the lock can tell a run that is going from one that was lost.
    run = journal.run
    may_be_lost = run is not None and run.tick == tick and (job.rerun_if_lost or not run.has_started)
    return tick == journal.closed or (tick in journal.ticks and not may_be_lost)


def why_nothing_is_due(job: Job, timing: Timing | None) -> str:
    coming = f" until {utc(timing.next_tick)}" if timing else ""
    return f"{job.label} is not due{coming}. {job.how_to_run_by_hand}"


def asked_of(variables: Mapping[str, str]) -> Due:
    """`variables` are those of this one launch. In a config file, they would apply to every launch."""
    now, missed = (variables.get(name, "").strip() for name in PER_LAUNCH)
    tick_text, again, seen_start = missed.partition(AGAIN)
    tick_text, period = tick_text.partition(PERIOD)[::2]
    tick = parse_time(tick_text)
    if tick and tick > 1:  # 1 is a way to say yes.
        asked = Due(caller=FOR_MISSED_TICK, tick=int(tick), period=printable(period), is_again=bool(again))
        return asked.replace(seen_start=parse_time(seen_start.lstrip("=")) or 0)
    is_by_hand, is_for_missed_tick = map(_is_on, PER_LAUNCH, (now, missed))
    if is_for_missed_tick:
        return Due(caller=FOR_MISSED_TICK)
    return Due(caller=BY_HAND if is_by_hand else CRON)


def _is_on(name: str, text: str) -> bool:
    is_on = parse_switch(text)
    if is_on is None:
        raise GuardError(f"{name}={printable(text)} is not valid: give yes or no")
    return is_on


def _is_from_before_the_job(timing: Timing, due: Due) -> bool:
    """A first launch comes minutes after its tick if daylight saving skipped the time, or if cron is late."""
    # In the tick's own minute, cron has read this line in place of any earlier one.
    if timing.launched < timing.tick + MINUTE:
        return False
    # A span that is yet to begin is from a wrong clock, and must not stop the job until then.
    span = due.timeline.span_of(timing.tick)
    is_its_tick = span is not None and not span.is_off and timing.tick not in due.timeline.stepped_over()
    return not is_its_tick and due.timeline.spans[-1].since <= timing.launched


def _brought_up_to_date(
    job: Job, timing: Timing, caller: Caller, files: JobFiles | None, found: Journal | None
) -> Journal:
    """Return the journal, ending in the job's present schedule. A task notes that, but not a change of the zone."""
    journal = found or Journal()
    if files is None or not (job.is_gated or job.has_one_run_a_period):
        if job.is_managed and journal.spans:
            return journal
        return journal.replace(spans=(span_of(job.replace(schedule=timing.text), 0),))
    if caller != CRON and journal.spans and journal.spans[-1].is_off:
        return journal
    is_on_time = caller == CRON and (not job.is_gated or timing.is_first_launch(job))
    present = span_of(job, timing.tick if is_on_time else timing.launched)
    if spans_up_to(journal.spans, present) == journal.spans:
        return journal
    # With all its records gone, nothing shows whether the clock is behind, and the next tick has run already.
    is_blind = found is None and job.is_entry and job.guard == SOLO and not files.history.read()

    def with_present(journal: Journal) -> Journal:
        forgotten = NO_PROOF if is_blind else journal.forgotten
        return journal.replace(spans=spans_up_to(journal.spans, present), forgotten=forgotten)

    try:
        return files.journal.update(with_present)
    except OSError:
        return with_present(journal)
