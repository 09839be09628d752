"""A job's ledger: one outcome for each of its ticks, worked out from its schedules, its claims and its runs."""

from __future__ import annotations

import heapq

from . import history
from .history import NO_TICK
from .journal import WAITING_FOR_GROUP, WAITING_TO_RETRY
from .record import TYPE_CHECKING, Record
from .schedule import DAY, MINUTE
from .text import LATEST_TIME, utc
from .ticks import MISSED_AFTER
from .timeline import Span, end_of_window, share_period

if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Final

    from .history import Run
    from .holders import Holder
    from .job import Job
    from .journal import Interval
    from .ticks import Zone
    from .timeline import Timeline

RUNNING: Final = "running"
WAITING: Final = "waiting"
RAN: Final = "ran"
FAILED: Final = "failed"
TIMED_OUT: Final = "timed_out"
STOPPED: Final = "stopped"
LOST: Final = "lost"
SKIPPED: Final = "skipped"
MISSED: Final = "missed"
PAUSED: Final = "paused"
BLOCKED: Final = "blocked"
SUPERSEDED: Final = "superseded"
UNKNOWN: Final = "unknown"
FAILURES: Final = (FAILED, TIMED_OUT, STOPPED, LOST)

MOST_TICKS = 1000
LAUNCH_TAKES = 2
LONGEST_REACH = 400 * DAY


class Tick(Record):
    tick: int
    outcome: str
    reason: str = ""
    runs: tuple[Run, ...] = ()  # The launches for it, oldest first.

    @property
    def last_start(self) -> Run | None:
        return history.latest(self.runs, history.STARTED_THE_JOB)

    @property
    def was_stopped(self) -> bool:
        return _was_stopped(self.runs)

    @property
    def was_displaced(self) -> bool:
        """Whether it is yet to run because a run for an earlier tick had its lock."""
        return self.outcome in (WAITING, MISSED) and any(run.cause == history.PAST_RUN for run in self.runs)

    @property
    def is_free(self) -> bool:
        """Whether a person may run it without running it again."""
        return self.outcome in (WAITING, SKIPPED, MISSED, PAUSED, BLOCKED)


class Evidence(Record):
    """All that a ledger is worked out from."""

    job: Job
    timeline: Timeline
    runs: tuple[Run, ...] = ()  # The job's own, oldest first, with one that has vanished.
    holder: Holder | None = None  # Its own run, which has the lock now.
    claimed: frozenset[int] = frozenset()  # The job may have started for these.
    rival_runs: tuple[Run, ...] = ()  # Of other jobs with its key.
    pauses: tuple[Interval, ...] = ()
    pause_log: str = ""  # That of the fleet.
    doubts: tuple[Interval, ...] = ()  # Records of these times may be lost.
    proof_since: float | None = None  # A later tick that has `catch_up` and no claim has surely not run.
    read_since: float = 0  # The records of earlier ticks were not read.
    longest_delay: float = 0  # By which cron, or a sleep in front of the guard, may put off a launch.


class Ledger:
    def __init__(self, evidence: Evidence, now: float) -> None:
        self.evidence = evidence
        self.job = evidence.job
        self.timeline = evidence.timeline
        self.now = now
        self.latest = self.timeline.latest(now)
        self._runs_for: dict[int, list[Run]] = {}
        for run in evidence.runs:
            self._runs_for.setdefault(self._tick_of(run.tick, run.started), []).append(run)
        self._runs_for.pop(NO_TICK, None)
        # Launches in a row that did not start the job share one record.
        self._shared = [run for run in evidence.runs if run.count > 1]
        holder = evidence.holder
        self._held_since = now - (holder.age or 0) if holder else now
        self._held_tick = self._tick_of(holder.tick, self._held_since) if holder else NO_TICK
        self._pauses: list[Interval] | None = None
        self._starts_by_times: dict[str, dict[int, str]] | None = None

    @property
    def zone(self) -> Zone:
        """That of the job's present schedule."""
        return self.timeline.zone_of(self.timeline.spans[-1] if self.timeline.spans else Span(since=0, schedule=""))

    def ticks(self) -> Iterator[Tick]:
        """Yield them newest first, as far as the ledger reaches."""
        return map(self.tick, self.moments())

    def moments(self) -> Iterator[int]:
        # A host with another schedule has ticks of its own.
        recorded = [tick for tick, runs in self._runs_for.items() if any(map(_proves_its_tick, runs))]
        others = sorted({*recorded, *self.timeline.stepped_over(), self._held_tick}, reverse=True)
        oldest = max(self.now - LONGEST_REACH, self.evidence.read_since)
        seen: set[int] = set()
        for tick in heapq.merge(self.timeline.ticks_until(self.now), others, reverse=True):
            if tick < oldest or len(seen) == MOST_TICKS:
                return
            if tick not in seen and tick <= self.now:
                seen.add(tick)
                yield tick

    def tick(self, tick: int) -> Tick:
        runs = self._runs_for.get(tick, [])
        shared = [run for run in self._shared if run.started - MINUTE < tick < run.ended]
        runs = sorted({*runs, *shared}, key=lambda run: run.ended) if shared else runs
        outcome, reason = self._outcome_of(tick, runs)
        return Tick(tick=tick, outcome=outcome, reason=reason, runs=tuple(runs))

    def is_overdue(self, tick: int) -> bool:
        return self.now >= tick + MISSED_AFTER + self.evidence.longest_delay

    def is_held(self, tick: int) -> bool:
        return tick == self._held_tick

    def catch_up_until(self, tick: int) -> float | None:
        """Return until when the tick may still start by itself, if it may."""
        until = end_of_window(self.job, self.timeline, tick) if tick == self.latest else None
        return until if until and self.now <= until and self._has_proof(tick) else None

    def start_in_period(self, tick: int, mark: str) -> int | None:
        """Return a tick of another schedule that has started in the period of that one, or may have."""
        if not mark or not self.job.has_one_run_a_period:
            return None
        own_times = mark.partition(",")[0]
        for times, starts in self._starts().items():
            for started, its_mark in starts.items() if times != own_times else ():
                if started != tick and share_period(mark, its_mark):
                    return started
        return None

    def last_run(self) -> Run | None:
        """Return the last launch that started the job, or could not though its tick needed it."""
        for run in reversed(history.of_the_present(self.evidence.runs, self.now)):
            if run.has_started:
                return run
            if run.outcome in history.COULD_NOT_START and not run.cause and not self._is_in_vain(run):
                return run
        return None

    def last_success(self) -> Run | None:
        return history.latest(history.of_the_present(self.evidence.runs, self.now), (history.RAN,))

    def newly_missed(self, until: int, closed: int) -> list[Tick]:
        """Return the missed ticks up to `until` since the job last started, but for those up to `closed`."""
        missed = []
        for tick in self.ticks():
            if tick.tick > until:
                continue
            if tick.tick <= closed <= self.now or (tick.last_start and not tick.last_start.is_past):
                break
            # A launch that could not start the job, and was its last chance, has said so itself.
            was_told = not self.job.late_window and history.latest(tick.runs, history.COULD_NOT_START)
            if tick.outcome in (MISSED, BLOCKED) and not was_told and not _was_stopped(tick.runs):
                missed.append(tick)
        return missed

    def why_not_to_follow(self, moment: int) -> str | None:
        """Return why a follower's tick at that moment may not start, unless this job's latest by then has run."""
        listed = next((tick for tick in self.moments() if tick <= moment), None)
        if listed is None:
            return f"job {self.job.name!r} has had no tick by then"
        latest, span = listed, None
        if self.timeline.spans and self.timeline.latest(moment) is None:
            # Before the schedules on record, a tick that did not run is not listed. It counts all the same.
            span = self.timeline.spans[0]
            latest = max(listed, self.timeline.latest_of(span, moment) or listed)
        tick = self.tick(latest)
        if tick.outcome == SUPERSEDED or latest != listed:
            tick = self.tick(self.start_in_period(latest, self.timeline.mark(latest, span)) or latest)
        if tick.outcome == RAN:
            return None
        return f"job {self.job.name!r} has not succeeded for its tick of {utc(tick.tick)}"

    def _tick_of(self, named: int | None, started: float) -> int:
        """Return the tick of a run. A guard that is not told its schedule runs whatever is due."""
        if named is not None:
            return named
        if started > self.now + history.LARGEST_SKEW or not self.timeline.spans:
            return NO_TICK
        tick = self.timeline.latest(started + 1)
        if tick:
            return tick
        # It is older than the schedules on record.
        tick = self.timeline.latest_of(self.timeline.spans[0], started + 1)
        return tick if tick and started < tick + MISSED_AFTER else NO_TICK

    def _is_in_vain(self, run: Run) -> bool:
        """Whether another host has started the tick for which this launch could not."""
        return any(other.has_started for other in self._runs_for.get(run.tick or NO_TICK, ())) and not run.is_past

    def _outcome_of(self, tick: int, runs: list[Run]) -> tuple[str, str]:
        holder = self.evidence.holder
        if holder and self.is_held(tick):
            return while_held(self.job, holder)
        start = history.latest(runs, history.STARTED_THE_JOB)
        until = None if _was_stopped(runs) else self.catch_up_until(tick)
        waits = self._why_waiting(runs, until) if until else ""
        if start and start.outcome == history.LOCK_LOST:
            return (WAITING, waits) if waits and self.job.rerun_if_lost else (LOST, start.note)
        if start:
            return start.outcome, start.note
        rival_run = self._run_at(tick, self.evidence.rival_runs)
        if tick in self.evidence.claimed and not _was_stopped(runs) and not rival_run:
            return UNKNOWN, "it was claimed, and the record of its run is lost"
        superseded = history.latest(runs, (history.SUPERSEDED,))
        if superseded:
            return SUPERSEDED, superseded.note
        span = self.timeline.span_of(tick)
        rival = self._rival_of(tick, span)
        if rival:
            return SUPERSEDED, why_superseded(rival)
        if span and span.is_off:
            return PAUSED, "the job was disabled, or on no host"
        if waits and tick not in self.evidence.claimed:
            return WAITING, waits
        is_untouched = not runs and not self._is_in_doubt(tick, span)
        if not self.is_overdue(tick) and is_untouched and tick not in self.timeline.stepped_over():
            return WAITING, "cron is about to start it"
        return self._why_not_started(tick, span, runs, rival_run)

    def _why_waiting(self, runs: list[Run], until: float) -> str:
        end = utc(min(until, self.timeline.tick_after(self.now) or until))
        if runs and runs[-1].outcome == history.WAITED:
            return f"it waits, until {end}, as {runs[-1].note}"
        return f"it waits to be caught up, until {end}"

    def _why_not_started(self, tick: int, span: Span | None, runs: list[Run], rival_run: Run | None) -> tuple[str, str]:
        last = history.latest(runs, (history.SKIPPED, history.WAITED, *history.COULD_NOT_START))
        holder = self.evidence.holder if self._held_since <= tick else None
        # Whatever kept one launch from starting it, a later one may have, unless the lock has been held ever since.
        if not holder and ((last and last.cause == history.DOUBT) or self._is_in_doubt(tick, span)):
            return UNKNOWN, "no run is on record, but records of that time may be lost"
        if last and last.cause == history.HALT:
            return PAUSED, last.note
        if last and last.cause == history.PAST_RUN:
            return MISSED, "a run for an earlier tick had its lock"
        earlier_run = self._run_at(tick, self.evidence.runs)
        was_skipped = last is not None and last.outcome == history.SKIPPED and not last.cause and not rival_run
        if was_skipped or (earlier_run and not earlier_run.is_past) or (holder and not holder.is_past):
            return SKIPPED, "its previous run was still going"
        if rival_run:
            return MISSED, f"job {rival_run.job!r} had its key; with lock_group, they would take turns"
        if last:
            return BLOCKED if last.outcome == history.WAITED else MISSED, _why_missed(last)
        if self._was_paused(tick):
            return PAUSED, "the job was paused"
        if tick in self.timeline.stepped_over():
            return MISSED, "its schedule was changed to that time when the time had passed"
        return MISSED, "no launch is on record, as when cron or the host is down"

    def _was_paused(self, tick: int) -> bool:
        if self._pauses is None:
            self._pauses = [*self.evidence.pauses, *_intervals_of(self.evidence.pause_log)]
        # Cron launches a job some seconds after its tick, and a pause in between holds that launch back.
        return any(start - LAUNCH_TAKES <= tick <= end for start, end in self._pauses)

    def _has_proof(self, tick: int) -> bool:
        return self.evidence.proof_since is not None and self.evidence.proof_since < tick

    def _is_in_doubt(self, tick: int, span: Span | None) -> bool:
        if span and span.catch_up and self._has_proof(tick):
            return False
        return any(start <= tick < end for start, end in self.evidence.doubts)

    def _run_at(self, tick: int, runs: tuple[Run, ...]) -> Run | None:
        """Return a run that had the lock when the tick came. Nobody saw when a lost one ended."""
        for run in runs:
            is_seen_to_end = run.has_started and run.outcome != history.LOCK_LOST and not run.note
            if run.tick == tick and run.has_started:
                return run
            is_rivals_own = runs is self.evidence.rival_runs and run.tick is None
            if is_seen_to_end and run.started < tick + (MISSED_AFTER if is_rivals_own else 0) and tick <= run.ended:
                return run
        return None

    def _rival_of(self, tick: int, span: Span | None) -> int | None:
        # Most jobs have only ever had one schedule, and are spared working out their periods.
        recorded = {run.period.partition(",")[0] for run in self.evidence.runs if run.period}
        if span is None or len(recorded.union(each.times for each in self.timeline.spans)) == 1:
            return None
        return self.start_in_period(tick, self.timeline.mark(tick, span))

    def _starts(self) -> dict[str, dict[int, str]]:
        """Return the marks of the ticks that have started or may have, for each schedule."""
        if self._starts_by_times is None:
            marks = {tick: "" for tick in self.evidence.claimed if not _was_stopped(self._runs_for.get(tick, []))}
            for tick, runs in self._runs_for.items():
                marks.update((tick, run.period) for run in runs if run.has_started)
            if self.evidence.holder and self._held_tick:
                marks[self._held_tick] = self.evidence.holder.period
            self._starts_by_times = {}
            for tick, recorded in marks.items():
                mark = recorded or self.timeline.mark(tick)
                self._starts_by_times.setdefault(mark.partition(",")[0], {})[tick] = mark
        return self._starts_by_times


def why_superseded(rival: int, is_sure: bool = True) -> str:
    had = "had" if is_sure else "may have had"
    return f"its period {had} its run at {utc(rival)}, under another schedule or time zone"


def describe_missed(ticks: list[Tick]) -> str:
    """Takes them newest first."""
    if len(ticks) == 1:
        return f"missed its tick of {utc(ticks[0].tick)}: {ticks[0].reason}"
    return f"missed {len(ticks)} ticks, from {utc(ticks[-1].tick)} to {utc(ticks[0].tick)}: {ticks[0].reason}"


def _intervals_of(pause_log: str) -> list[Interval]:
    if not pause_log:
        return []
    from .pauses import fleet_pauses  # It is slow to load, and most jobs have never had one.

    return [(pause.since or 0, pause.until or LATEST_TIME) for pause in fleet_pauses(pause_log)]


def _proves_its_tick(run: Run) -> bool:
    return run.has_started or run.outcome == history.SUPERSEDED or run.cause in (history.DOUBT, history.OPERATOR)


def _was_stopped(runs: tuple[Run, ...] | list[Run]) -> bool:
    """Whether an operator stopped a launch before it had started the job."""
    return any(run.cause == history.OPERATOR for run in runs)


def while_held(job: Job, holder: Holder) -> tuple[str, str]:
    if holder.phase == WAITING_FOR_GROUP:
        return WAITING, f"it waits for its turn in group {job.lock_group!r}"
    if holder.phase == WAITING_TO_RETRY:
        return WAITING, f"it waits to start attempt {holder.attempt}"
    return RUNNING, f"on {holder.host}" if holder.host else ""


def _why_missed(launch: Run) -> str:
    if launch.outcome == history.REDIS_DOWN:
        return "Redis did not answer"
    if launch.outcome == history.PORT_TAKEN:
        return "something else had its port"
    return launch.note or "another job had its lock"
