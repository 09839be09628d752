"""The one word that says how a job is doing, and why. Whoever shows a state gathers the facts, and asks `status_of`."""

from __future__ import annotations

from . import history
from .journal import IN_BACKGROUND, RUNNING, WAITING_FOR_GROUP, WAITING_TO_RETRY
from .record import TYPE_CHECKING, Record
from .text import duration, utc
from .ticks import latest_tick

if TYPE_CHECKING:
    from typing import Final, Literal

    from .history import Outcome, Run
    from .job import Job
    from .journal import Phase
    from .schedule import Schedule
    from .ticks import Zone

    State = Literal[
        "ok", "failing", "never_run", "running", "waiting", "stuck", "missed", "lost", "paused", "disabled", "unknown"
    ]

OK: Final = "ok"
FAILING: Final = "failing"
NEVER_RUN: Final = "never_run"
WAITING: Final = "waiting"
STUCK: Final = "stuck"
MISSED: Final = "missed"
LOST: Final = "lost"
PAUSED: Final = "paused"
DISABLED: Final = "disabled"
UNKNOWN: Final = "unknown"

MISSED_AFTER = 120
LOST_AFTER = 10
_COULD_NOT_START: Final = (history.PORT_TAKEN, history.REDIS_DOWN, history.MISSED)


class Holding(Record):
    """The job's own run, which has its lock."""

    who: str
    phase: Phase = RUNNING
    attempt: int = 1
    is_stuck: bool = False
    silent_for: float | None = None  # Since it last renewed its lease, if it has one and tells.
    expires_in: float = 0  # If it does not renew it again.


class Vanished(Record):
    """A run that never ended, and no longer has the lock."""

    host: str
    started: float
    may_start_again: bool = False


class Facts(Record):
    job: Job
    schedule: Schedule | None = None  # None if it has no ticks, or they leave no trace to judge them by.
    since: float = 0  # No earlier tick was the job's.
    longest_delay: float = 0  # By which cron, or a sleep in front of the guard, may put off a launch.
    why_paused: str | None = None
    why_disabled: str | None = None
    why_unknown: str | None = None
    holding: Holding | None = None
    vanished: Vanished | None = None
    runs: tuple[Run, ...] = ()  # Its own, oldest first.
    local_runs: tuple[Run, ...] = ()  # For a fleet job: this host's launches, which outlast a Redis that forgets.
    rival_runs: tuple[Run, ...] = ()  # Of other jobs with its key.
    claimed: tuple[int, ...] = ()
    proof_since: float | None = None  # From then on, a tick that is not claimed has surely not run.


class Status(Record):
    state: State
    reason: str
    open_tick: int | None = None  # One that is missed or waits to be caught up, so that a person may run it.


def status_of(facts: Facts, now: float, zone: Zone) -> Status:
    """`zone` is that of the job's own schedule."""
    can_be_owed_a_run = not (facts.why_disabled or facts.why_unknown or facts.holding)
    owed = _owed_tick(facts, facts.schedule, now, zone) if facts.schedule and can_be_owed_a_run else None
    open_tick = owed.open_tick if owed else None
    if facts.why_paused:
        return Status(state=PAUSED, reason=facts.why_paused, open_tick=open_tick)
    if facts.why_disabled:
        return Status(state=DISABLED, reason=facts.why_disabled)
    if facts.holding:
        return _while_held(facts.job, facts.holding, now)
    if facts.why_unknown:
        return Status(state=UNKNOWN, reason=facts.why_unknown)
    if facts.vanished:
        reason = f"its run of {utc(facts.vanished.started)} on {facts.vanished.host} vanished before it ended"
        return Status(state=LOST, reason=f"{reason}, and {owed.reason}" if owed else reason, open_tick=open_tick)
    return owed or _by_last_run(facts)


def is_silent(holding: Holding) -> bool:
    return (holding.silent_for or 0) >= LOST_AFTER


def what_frees(job: Job, holding: Holding, now: float) -> str:
    return (
        f"its lock stays until its lease ends at {utc(now + holding.expires_in)}; "
        f"`cronlock --key={job.key!r} --reset` frees it within 10 s"
    )


def _while_held(job: Job, holding: Holding, now: float) -> Status:
    if is_silent(holding):
        silence = f"its holder, {holding.who}, has been silent for {duration(holding.silent_for or 0)}"
        return Status(state=LOST, reason=f"{silence}: {what_frees(job, holding, now)}")
    held = f"held by {holding.who}"
    if holding.phase == IN_BACKGROUND:
        held += f"; {job.cure_for_leftovers}"
    if holding.is_stuck:
        return Status(state=STUCK, reason=f"its runs are being skipped, as it is {held}")
    if holding.phase == WAITING_FOR_GROUP:
        return Status(state=WAITING, reason=f"it waits for its turn in group {job.lock_group!r}")
    if holding.phase == WAITING_TO_RETRY:
        return Status(state=WAITING, reason=f"it waits to start attempt {holding.attempt}")
    return Status(state=RUNNING, reason=f"attempt {holding.attempt}, {held}" if holding.attempt > 1 else held)


def _by_last_run(facts: Facts) -> Status:
    runs = list(facts.runs)
    last = history.last_run(runs)
    # A skip has a note if another job kept it from running, which the job's own last run does not show.
    has_given_way = bool(runs) and runs[-1].outcome == history.SKIPPED and runs[-1].note
    skip = f"; its last launch was skipped: {runs[-1].note}" if has_given_way else ""
    if last is None:
        return Status(state=NEVER_RUN, reason=f"no run is on record{skip}")
    if last.outcome == history.RAN:
        return Status(state=OK, reason=f"its last run succeeded at {utc(last.ended)}{skip}")
    return Status(state=FAILING, reason=f"its last run ended as {last.outcome}, exit code {last.exit_code}{skip}")


def _owed_tick(facts: Facts, schedule: Schedule, now: float, zone: Zone) -> Status | None:
    """Waiting or missed. Only the latest tick can be caught up, and a later run settles all the earlier ones."""
    latest = latest_tick(schedule, now, zone)
    long_enough_ago = now - MISSED_AFTER - facts.longest_delay
    overdue = latest if latest <= long_enough_ago else latest_tick(schedule, long_enough_ago, zone)
    # A guard that found no proof has said so, perhaps before it began a new journal.
    was_given_up = _launch_since(facts, latest, (history.MISSED,)) is not None
    if was_given_up and not _has_run(facts, latest):
        return _missed(facts, latest, now)
    if _will_be_caught_up(facts, latest, now):
        until = utc(latest + facts.job.catch_up)
        reason = f"its tick of {utc(latest)} waits to be caught up, until {until}"
        is_held_up = latest == overdue or facts.vanished or _launch_since(facts, latest, history.OUTCOMES)
        if is_held_up:
            return Status(state=WAITING, reason=reason, open_tick=latest)
    if overdue >= facts.since and not _has_run(facts, overdue) and not _was_overlapped(facts, overdue):
        return _missed(facts, overdue, now)
    return None


def _will_be_caught_up(facts: Facts, tick: int, now: float) -> bool:
    if not facts.job.catch_up or tick < facts.since or now > tick + facts.job.catch_up:
        return False
    if not _has_proof(facts, tick):
        return False
    return not _has_run(facts, tick) or _may_start_again(facts, tick)


def _has_proof(facts: Facts, tick: int) -> bool:
    return facts.proof_since is not None and facts.proof_since <= tick


def _may_start_again(facts: Facts, tick: int) -> bool:
    if facts.vanished:
        return facts.vanished.may_start_again and facts.vanished.started >= tick
    last = history.latest(list(facts.runs), history.STARTED_THE_JOB)
    was_lost = last is not None and last.outcome == history.LOCK_LOST and last.started >= tick
    return was_lost and facts.job.rerun_if_lost


def _has_run(facts: Facts, tick: int) -> bool:
    """Whether the job has started for that tick, or since."""
    starts = [run.started for run in (*facts.runs, *facts.local_runs) if run.outcome in history.STARTED_THE_JOB]
    if facts.vanished:
        starts.append(facts.vanished.started)
    if any(start >= tick for start in starts):
        return True
    if _rival_at(facts, tick):
        return False  # The claim on the key is the rival's.
    return tick in facts.claimed or _launch_since(facts, tick, (history.RAN_ELSEWHERE,)) is not None


def _was_overlapped(facts: Facts, tick: int) -> bool:
    """Whether an earlier run was still going, so that the tick was rightly skipped."""
    if _rival_at(facts, tick):
        return False
    return _launch_since(facts, tick, (history.SKIPPED, *history.STARTED_THE_JOB)) is not None


def _launch_since(facts: Facts, tick: int, outcomes: tuple[Outcome, ...]) -> Run | None:
    recent = [run for run in (*facts.runs, *facts.local_runs) if run.ended >= tick]
    return history.latest(recent, outcomes)


def _rival_at(facts: Facts, tick: int) -> Run | None:
    """Another job's run that had the key when the tick came."""
    at_tick = [run for run in facts.rival_runs if run.started < tick + MISSED_AFTER and run.ended >= tick]
    return history.latest(at_tick, history.STARTED_THE_JOB)


def _missed(facts: Facts, tick: int, now: float) -> Status:
    reason = f"its tick of {utc(tick)} did not run: {_why_missed(facts, tick)}"
    is_in_window = facts.job.catch_up and now <= tick + facts.job.catch_up
    if is_in_window and not _has_proof(facts, tick):
        reason = f"its tick of {utc(tick)} has no run on record, and no proof that it has not run, to catch it up by"
    return Status(state=MISSED, reason=reason, open_tick=tick)


def _why_missed(facts: Facts, tick: int) -> str:
    rival = _rival_at(facts, tick)
    if rival:
        return f"job {rival.job!r} had its key; with lock_group, they would take turns"
    launch = _launch_since(facts, tick, _COULD_NOT_START)
    if launch is None:
        return "no launch is on record, as when cron or the host is down or the job is paused"
    if launch.outcome == history.REDIS_DOWN:
        return "Redis did not answer"
    if launch.outcome == history.PORT_TAKEN:
        return "something else had its port"
    return "there was no proof that a late start would be its first"
