"""Turns what a host and Redis have stored of a job into the evidence for its ledger."""

from __future__ import annotations

from . import history
from .errors import EXIT_CODES
from .history import Run
from .job import SOLO
from .journal import MOST_LOSSES, NO_PROOF, WAITING_FOR_GROUP
from .ledger import Evidence
from .record import TYPE_CHECKING
from .text import LATEST_TIME
from .ticks import MISSED_AFTER
from .timeline import Timeline, merged, parse_spans

if TYPE_CHECKING:
    from collections.abc import Callable

    from .history import Log
    from .holders import KeyStatus
    from .job import Job
    from .journal import Interval, Journal, OpenRun

EXIT_LOST = 137  # What the kill of a job gives.
_SAME_END_WITHIN = history.LARGEST_SKEW + 30  # Redis times a run by its own clock, and may hear of its end late.


def on_host(job: Job, timeline: Timeline, journal: Journal, log: Log) -> Evidence:
    """Return what a host knows first-hand. Its journal's open run is left to the caller, who can see the lock."""
    is_solo = job.guard == SOLO
    return Evidence(
        job=job,
        timeline=timeline,
        runs=tuple(_as_of_today(run, job) for run in log.runs),
        claimed=frozenset(journal.ticks if is_solo else ()),
        pauses=journal.pauses,
        doubts=_doubts(journal, log) if is_solo else (),
        proof_since=journal.forgotten,
        read_since=log.read_since,
    )


def _doubts(journal: Journal, log: Log) -> tuple[Interval, ...]:
    doubts = [(journal.gap[0] - MISSED_AFTER, journal.gap[1])]
    # Format 2 did not note the first start, and kept only the last 50 runs.
    first_start = journal.first_start or (1 if log.is_long else 0)
    has_lost_runs = first_start and _beginning_of(log.runs) > first_start + 1
    is_first_run_open = journal.run is not None and journal.run.started == journal.first_start
    if has_lost_runs and not is_first_run_open and not log.read_since:
        doubts.append((first_start - MISSED_AFTER, log.whole_since or LATEST_TIME))
    if journal.forgotten == NO_PROOF:
        doubts.append((0, LATEST_TIME))
    return tuple(doubts)


def _beginning_of(runs: tuple[Run, ...]) -> float:
    """A skip is recorded before the run that caused it, and a run for an old tick says nothing of that tick's time."""
    beginning = LATEST_TIME
    for run in runs:
        beginning = min(beginning, run.started if run.is_past else run.earliest)
        if run.has_started:
            break
    return beginning


def _as_of_today(run: Run, job: Job) -> Run:
    """Format 2 recorded a guard's own error as a run that failed. Only the guard's exit codes come with a note."""
    codes = EXIT_CODES[job.guard]
    is_guards_error = run.outcome == history.FAILED and run.note and run.exit_code in (codes.cannot_lock, codes.usage)
    return run.replace(outcome=history.MISSED) if is_guards_error else run


def record_of_loss(job: Job, lost: OpenRun, host: str) -> Run:
    """Return the record of a solo run that did not live to write one."""
    outcome: history.Outcome = history.LOCK_LOST
    note = "its host or its whole guard vanished in mid-run"
    if lost.phase == WAITING_FOR_GROUP:
        outcome = history.MISSED
        note = "its host or its whole guard vanished while it waited for its group"
    elif lost.is_given_up(job):
        outcome = history.FAILED
        note += f", {MOST_LOSSES} times for one tick"
    run = Run(outcome=outcome, exit_code=EXIT_LOST, started=lost.started, ended=lost.started, host=host, note=note)
    return run.replace(tick=lost.tick, is_past=lost.is_past)


def with_loss(evidence: Evidence, lost: OpenRun, host: str) -> Evidence:
    """Add a solo run that is open while its port is free."""
    claimed = evidence.claimed if lost.has_started else evidence.claimed - {lost.tick}
    return evidence.replace(runs=(*evidence.runs, record_of_loss(evidence.job, lost, host)), claimed=claimed)


def with_fleet(
    own: Evidence,
    status: KeyStatus,
    former_names: tuple[str, ...],
    is_rival: Callable[[str], bool],
    depth: int,
    now: float,
) -> Evidence:
    """Add what Redis knows. `is_rival` tells the name of another job with the key."""
    job = own.job
    stored = status.ledger_of(job.ledger_name, *former_names)
    names = {job.name, *former_names, *(stored.names.split("\n") if job.is_managed else ())}

    def is_own(name: str) -> bool:
        return name in names or not is_rival(name)

    log = history.parse_log(stored.runs, depth)
    # Guards of format 2 write only the key's history, and any run of another job there may be why a tick was missed.
    is_shared = status.history.count("\tjob=") != status.history.count(f"\tjob={job.name}\n")
    of_key = history.parse_log(status.history, history.SHOWN if is_shared or not stored.runs else depth)
    runs = [*log.runs, *of_key.runs, *history.parse(status.successes or status.success)]
    if status.vanished:
        runs.append(status.vanished)
    holder = status.holder
    rival_runs = [run for run in runs if not is_own(run.job)]
    if holder and not is_own(holder.name):
        so_far = Run(outcome=history.RAN, exit_code=0, started=now - (holder.age or 0), ended=now, host="")
        rival_runs.append(so_far.replace(job=holder.name, tick=holder.tick))
        holder = None
    elif holder and holder.tick is None and job.is_entry:
        holder = holder.replace(tick=history.NO_TICK)
    shared = {(run.started, run.host, run.outcome): run for run in runs if is_own(run.job)}
    spans = merged(own.timeline.spans, parse_spans(stored.spans)) if job.is_managed else own.timeline.spans
    return own.replace(
        timeline=Timeline(spans, own.timeline.zone_of),
        runs=_fleets_runs(list(shared.values()), own.runs),
        holder=holder,
        claimed=frozenset(status.ticks).difference(status.unused),
        rival_runs=tuple(rival_runs),
        pause_log=own.pause_log + stored.pauses,
        doubts=((0, LATEST_TIME if status.whole_since is None else status.whole_since),),
        proof_since=status.proof_since,
        read_since=log.read_since,
    )


def _fleets_runs(shared: list[Run], local: tuple[Run, ...]) -> tuple[Run, ...]:
    """Return what Redis knows of the whole fleet, and what only this host knows, as Redis never heard or forgot it."""
    if not shared:
        return local
    hosts = {run.host for run in local}
    from_here = [run for run in shared if run.host in hosts]
    ticks = {(run.outcome, run.tick) for run in from_here if run.tick}
    # A run by hand has no tick to be known by, and format 2 told Redis of none.
    ends = {
        (run.outcome, run.tick, run.ended // _SAME_END_WITHIN + near)
        for run in from_here
        if not run.tick
        for near in (-1, 0, 1)
    }
    unshared = [
        run
        for run in local
        if run.has_started or run.outcome in (*history.COULD_NOT_START, history.WAITED)
        if (run.outcome, run.tick) not in ticks
        if ends.isdisjoint((run.outcome, tick, run.ended // _SAME_END_WITHIN) for tick in (run.tick, None))
    ]
    # To Redis, a run that ended and could not tell it looks lost.
    known = list(shared)
    for own in (run for run in unshared if run.has_started and run.tick):
        lost = [run for run in known if (run.outcome, run.host, run.tick) == (history.LOCK_LOST, own.host, own.tick)]
        by_distance = {abs(run.started - own.started): run for run in lost}
        if by_distance:
            known.remove(by_distance[min(by_distance)])
    return tuple(sorted(known + unshared, key=lambda run: run.ended))
