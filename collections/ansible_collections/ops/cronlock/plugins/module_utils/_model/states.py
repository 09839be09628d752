"""The one word that says how a job is doing, and why. Whoever shows a state gathers the facts, and asks `judge`."""

from __future__ import annotations

from itertools import islice

from . import history, ledger
from .journal import IN_BACKGROUND, WAITING_FOR_GROUP, WAITING_TO_RETRY
from .pauses import Pause, describe_pauses
from .record import TYPE_CHECKING, Record
from .status import State
from .text import duration, quoted, utc

if TYPE_CHECKING:
    from .history import Run
    from .holders import Holder
    from .job import Job
    from .ledger import Ledger, Tick


LOST_AFTER = 10


class Facts(Record):
    ledger: Ledger
    pauses: tuple[Pause, ...] = ()  # Those of its line, and then its fleet's.
    why_disabled: str | None = None
    why_unknown: str | None = None
    is_stuck: bool = False
    vanished: Run | None = None  # It never ended, and no longer has the lock.

    @property
    def job(self) -> Job:
        return self.ledger.job

    @property
    def holder(self) -> Holder | None:
        return self.ledger.evidence.holder


class Judgment(Record):
    state: State
    reason: str


def judge(facts: Facts) -> Judgment:
    if facts.why_disabled:
        return Judgment(state=State.DISABLED, reason=facts.why_disabled)
    if facts.pauses:
        return Judgment(state=State.PAUSED, reason=f"it has been {describe_pauses(facts.pauses, facts.ledger.now)}")
    if facts.holder:
        return while_held(facts.job, facts.holder, facts.ledger.now, facts.is_stuck)
    if facts.why_unknown:
        return Judgment(state=State.UNKNOWN, reason=facts.why_unknown)
    owed = _by_present_tick(facts.ledger)
    if facts.vanished:
        reason = f"its run of {utc(facts.vanished.started)} on {facts.vanished.host} vanished before it ended"
        return Judgment(state=State.LOST, reason=f"{reason}, and {owed.reason}" if owed else reason)
    return owed or _by_superseded_ticks(facts.ledger) or _by_last_run(facts.ledger)


def is_silent(holder: Holder) -> bool:
    return (holder.silent_for or 0) >= LOST_AFTER


def what_frees(job: Job, holder: Holder, now: float) -> str:
    way = f"cronctl stop {quoted(job.name)} --force" if job.is_entry else f"cronlock --key={quoted(job.key)} --reset"
    return f"its lock stays until {utc(now + holder.expires_in)}; if that host is gone, `{way}` frees it"


def while_held(job: Job, holder: Holder, now: float, is_stuck: bool = False) -> Judgment:
    if is_silent(holder):
        silence = f"its holder, {holder}, has been silent for {duration(holder.silent_for or 0)}"
        return Judgment(state=State.LOST, reason=f"{silence}: {what_frees(job, holder, now)}")
    held = f"held by {holder}"
    if holder.phase == IN_BACKGROUND:
        held += f"; {job.cure_for_leftovers}"
    if is_stuck:
        return Judgment(state=State.STUCK, reason=f"its runs are being skipped, as it is {held}")
    if holder.phase in (WAITING_FOR_GROUP, WAITING_TO_RETRY):
        return Judgment(state=State.WAITING, reason=ledger.while_held(job, holder)[1])
    return Judgment(state=State.RUNNING, reason=f"attempt {holder.attempt}, {held}" if holder.attempt > 1 else held)


def present_tick(book: Ledger) -> Tick | None:
    """Return the latest tick, but for those that cron or another host may be just about to start."""
    for tick in book.ticks():
        is_decided = tick.last_start or history.latest(tick.runs, (history.MISSED, history.SUPERSEDED))
        is_held_up = tick.runs and tick.outcome == ledger.WAITING
        if is_decided or is_held_up or book.is_overdue(tick.tick):
            return tick
    return None


def _by_present_tick(book: Ledger) -> Judgment | None:
    tick = present_tick(book)
    if tick is None:
        return None
    its_tick = f"its tick of {utc(tick.tick)}"
    if tick.outcome == ledger.WAITING:
        # Without catch_up, a tick is blocked only when the next has come, and that may wait in its turn.
        before = next((earlier for earlier in book.ticks() if earlier.tick < tick.tick), None)
        if before and before.outcome == ledger.BLOCKED and not book.job.catch_up:
            return Judgment(state=State.MISSED, reason=f"its tick of {utc(before.tick)} did not run: {before.reason}")
        return Judgment(state=State.WAITING, reason=its_tick + tick.reason[len("it") :])
    last = book.last_run()
    if last and last.has_started and last.started >= tick.tick:
        return None  # A run by hand since then tells how the job is doing.
    span = book.timeline.span_of(tick.tick)
    if tick.outcome in (ledger.MISSED, ledger.BLOCKED) or (
        tick.outcome == ledger.PAUSED and not (span and span.is_off)
    ):
        return Judgment(state=State.MISSED, reason=f"{its_tick} did not run: {tick.reason}")
    if tick.outcome == ledger.UNKNOWN:
        return Judgment(state=State.UNKNOWN, reason=f"{its_tick} may or may not have run: {tick.reason}")
    return None


def _by_superseded_ticks(book: Ledger) -> Judgment | None:
    """Two schedules take turns in the ledger while hosts differ, so look at the last two ticks of each."""
    runs = [run for run in book.evidence.runs if run.outcome == history.SUPERSEDED][-2:]
    if len(runs) < 2 or len({run.period.partition(",")[0] for run in runs}) > 1:
        return None
    recent = {tick.tick for tick in islice(book.ticks(), 5) if tick.outcome == ledger.SUPERSEDED}
    if len(recent.intersection(run.tick for run in runs)) < 2:
        return None
    hosts = " and ".join(sorted({run.host for run in runs}))
    reason = f"its schedule on {hosts} was superseded twice running, so some host has another: apply the job on all"
    return Judgment(state=State.MISSED, reason=reason)


def _by_last_run(book: Ledger) -> Judgment:
    runs = book.evidence.runs
    last = book.last_run()
    # A skip has a note if another job kept it from running, which the job's own last run does not show.
    has_given_way = bool(runs) and runs[-1].outcome == history.SKIPPED and runs[-1].note
    skip = f"; its last launch was skipped: {runs[-1].note}" if has_given_way else ""
    if last is None:
        return Judgment(state=State.NEVER_RUN, reason=f"no run is on record{skip}")
    if last.outcome == history.RAN:
        return Judgment(state=State.OK, reason=f"its last run succeeded at {utc(last.ended)}{skip}")
    return Judgment(
        state=State.FAILING, reason=f"its last run ended as {last.outcome}, exit code {last.exit_code}{skip}"
    )
