"""The one word that says how a job is doing, and why. Whoever shows a state gathers the facts, and asks `judge`."""

from __future__ import annotations

from . import history
from .journal import IN_BACKGROUND, WAITING_FOR_GROUP, WAITING_TO_RETRY
from .record import TYPE_CHECKING, Record
from .status import State
from .text import duration, utc
from .ticks import latest_tick

if TYPE_CHECKING:
    from typing import Final

    from .history import Outcome, Run
    from .holders import Holder
    from .job import Job
    from .schedule import Schedule
    from .ticks import Zone


MISSED_AFTER = 120
LOST_AFTER = 10
_COULD_NOT_START: Final = (history.PORT_TAKEN, history.REDIS_DOWN, history.MISSED)


class Facts(Record):
    job: Job
    schedule: Schedule | None = None  # None if it has no ticks, or they leave no trace to judge them by.
    since: float = 0  # No earlier tick was the job's.
    longest_delay: float = 0  # By which cron, or a sleep in front of the guard, may put off a launch.
    why_paused: str | None = None
    why_disabled: str | None = None
    why_unknown: str | None = None
    holder: Holder | None = None  # The job's own run.
    is_stuck: bool = False
    vanished: Run | None = None  # It never ended, and no longer has the lock.
    may_start_again: bool = False  # That run's tick.
    runs: tuple[Run, ...] = ()  # Its own, oldest first.
    local_runs: tuple[Run, ...] = ()  # For a fleet job: this host's launches, which outlast a Redis that forgets.
    rival_runs: tuple[Run, ...] = ()  # Of other jobs with its key.
    claimed: tuple[int, ...] = ()
    proof_since: float | None = None  # From then on, a tick that is not claimed has surely not run.


class Judgment(Record):
    state: State
    reason: str
    open_tick: int | None = None  # One that is missed or waits to be caught up, so that a person may run it.


def judge(facts: Facts, now: float, zone: Zone) -> Judgment:
    """`zone` is that of the job's own schedule."""
    can_be_owed_a_run = not (facts.why_disabled or facts.why_unknown or facts.holder)
    owed = _owed_tick(facts, facts.schedule, now, zone) if facts.schedule and can_be_owed_a_run else None
    open_tick = owed.open_tick if owed else None
    if facts.why_paused:
        return Judgment(state=State.PAUSED, reason=facts.why_paused, open_tick=open_tick)
    if facts.why_disabled:
        return Judgment(state=State.DISABLED, reason=facts.why_disabled)
    if facts.holder:
        return _while_held(facts.job, facts.holder, facts.is_stuck, now)
    if facts.why_unknown:
        return Judgment(state=State.UNKNOWN, reason=facts.why_unknown)
    if facts.vanished:
        reason = f"its run of {utc(facts.vanished.started)} on {facts.vanished.host} vanished before it ended"
        return Judgment(
            state=State.LOST, reason=f"{reason}, and {owed.reason}" if owed else reason, open_tick=open_tick
        )
    return owed or _by_last_run(facts)


def is_silent(holder: Holder) -> bool:
    return (holder.silent_for or 0) >= LOST_AFTER


def what_frees(job: Job, holder: Holder, now: float) -> str:
    return (
        f"its lock stays until its lease ends at {utc(now + holder.expires_in)}; "
        f"`cronlock --key={job.key!r} --reset` frees it within 10 s"
    )


def _while_held(job: Job, holder: Holder, is_stuck: bool, now: float) -> Judgment:
    if is_silent(holder):
        silence = f"its holder, {holder}, has been silent for {duration(holder.silent_for or 0)}"
        return Judgment(state=State.LOST, reason=f"{silence}: {what_frees(job, holder, now)}")
    held = f"held by {holder}"
    if holder.phase == IN_BACKGROUND:
        held += f"; {job.cure_for_leftovers}"
    if is_stuck:
        return Judgment(state=State.STUCK, reason=f"its runs are being skipped, as it is {held}")
    if holder.phase == WAITING_FOR_GROUP:
        return Judgment(state=State.WAITING, reason=f"it waits for its turn in group {job.lock_group!r}")
    if holder.phase == WAITING_TO_RETRY:
        return Judgment(state=State.WAITING, reason=f"it waits to start attempt {holder.attempt}")
    return Judgment(state=State.RUNNING, reason=f"attempt {holder.attempt}, {held}" if holder.attempt > 1 else held)


def _by_last_run(facts: Facts) -> Judgment:
    runs = list(facts.runs)
    last = history.last_run(runs)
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


def _owed_tick(facts: Facts, schedule: Schedule, now: float, zone: Zone) -> Judgment | None:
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
            return Judgment(state=State.WAITING, reason=reason, open_tick=latest)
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
        return facts.may_start_again and facts.vanished.started >= tick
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


def _missed(facts: Facts, tick: int, now: float) -> Judgment:
    reason = f"its tick of {utc(tick)} did not run: {_why_missed(facts, tick)}"
    is_in_window = facts.job.catch_up and now <= tick + facts.job.catch_up
    if is_in_window and not _has_proof(facts, tick):
        reason = f"its tick of {utc(tick)} has no run on record, and no proof that it has not run, to catch it up by"
    return Judgment(state=State.MISSED, reason=reason, open_tick=tick)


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
