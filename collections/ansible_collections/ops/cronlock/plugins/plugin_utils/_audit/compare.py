"""Finds the fleet's problems: those between hosts, which no single host can see, and each host's own."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils._model.history import Run
from ...module_utils._model.problems import ERROR, WARNING, Problem
from ...module_utils._model.status import JobStatus, Kind, State
from ...module_utils._store.settings import DEFAULTS
from .._terminal import named
from .fleet_jobs import ASPECTS, Aspect, FleetJob, Side, hosts_of
from .hosts import ClockOffset, Host

_MOST_SIDES_NAMED = 4
_PAUSED = "paused"
_LOSSES = (State.LOST, State.MISSED)


def compare_copies(job: FleetJob) -> Iterator[Problem]:
    for aspect in ASPECTS:
        sides = aspect.sides(job)
        if len(sides) > 1:
            yield _disagreement(job, aspect, sides)
    if job.outside_lock:
        hosts = hosts_of(job.outside_lock)
        cause = f"fleet job {job.label!r} is unguarded on {named(hosts)}"
        message = f"{cause}, so it runs there as well: give it guard: cronlock there"
        yield Problem(message, kind="unguarded_somewhere", severity=ERROR, hosts=tuple(hosts))


def single_host(job: FleetJob, hosts: Sequence[Host]) -> Iterator[Problem]:
    """`paused_jobs` tells of one that other hosts have, and have paused."""
    is_paused_elsewhere = any(
        line.is_paused and line.label == job.label and line.host not in job.hosts
        for host in hosts
        for line in host.jobs
    )
    if len(job.hosts) == 1 and not job.outside_lock and not is_paused_elsewhere:
        cause = f"of the hosts that answered, fleet job {job.label!r} is only on {job.hosts[0]}"
        yield Problem(f"{cause}, and stops with it", "add a host", kind="single_host", hosts=tuple(job.hosts))


def troubles_of(job: FleetJob, hosts: Sequence[Host]) -> Iterator[Problem]:
    """Once for the fleet, though each host words it by its own clock and records. A failure is its host's alone."""
    for state in _LOSSES:
        copies = [copy for copy in job.copies if copy.state is state]
        if copies:
            loss = _loss_of(copies[0])
            yield replace(loss, cause=f"fleet {loss.cause}", hosts=tuple(hosts_of(copies)))
    failures = [(copy.last_run, copy) for copy in job.copies if copy.state is State.FAILING and copy.last_run]
    if failures:
        run, copy = max(failures, key=lambda failure: failure[0].ended)
        where = [host.name for host in hosts if host.as_returned["host"]["name"] == run.host]
        yield replace(_failure_of(copy, run), hosts=tuple(where or [run.host]))


def _failure_of(job: JobStatus, run: Run) -> Problem:
    return Problem(f"the last run of {job.label!r} ended as {run.outcome}, exit code {run.exit_code}", kind="failing")


def _loss_of(job: JobStatus) -> Problem:
    return Problem(f"job {job.label!r} is {job.state.value}: {job.reason}", kind=job.state.value, severity=ERROR)


def _disagreement(job: FleetJob, aspect: Aspect, sides: Sequence[Side]) -> Problem:
    """The largest side is taken to be right. In a tie, none is."""
    *smaller, largest = sides
    is_tie = len(smaller[-1].hosts) == len(largest.hosts)
    blamed = sides if is_tie else smaller
    versions = "; ".join(_version_of(side) for side in sides[:_MOST_SIDES_NAMED])
    message = f"fleet job {job.label!r} differs in {aspect.noun}, so {aspect.consequence}: {versions}"
    return Problem(
        message,
        kind=f"{aspect.name}_differs",
        severity=ERROR,
        hosts=tuple(host for side in blamed for host in side.hosts),
    )


def _version_of(side: Side) -> str:
    texts = " and ".join(repr(text) for text in side.texts)
    return f"{texts} on {named(side.hosts)}"


def compare_clocks(hosts: Sequence[Host], max_skew: float) -> Iterator[Problem]:
    offsets = {host: host.clock_offset for host in hosts if host.clock_offset}
    usual = _usual_offset(offsets.values())
    for host, offset in offsets.items():
        is_surely_ahead = offset.least - usual > max_skew
        is_surely_behind = usual - offset.most > max_skew
        if is_surely_ahead or is_surely_behind:
            yield _clock_problem(host, skew=(offset.least + offset.most) / 2 - usual)


def _usual_offset(offsets: Iterable[ClockOffset]) -> float:
    """The median. The controller has one vote, as its clock may be the wrong one, and it settles a tie."""
    votes = [0.0]
    for offset in offsets:
        # A slow connection is no evidence of skew, so a host votes for the point of its range that is nearest to 0.
        votes.append(min(max(0, offset.least), offset.most))
    return min(statistics.median_low(votes), statistics.median_high(votes), key=abs)


def _clock_problem(host: Host, skew: float) -> Problem:
    has_fleet_jobs = any(job.is_fleet_job for job in host.guarded)
    guards_will_refuse = has_fleet_jobs and abs(skew) > float(DEFAULTS["MAX_SKEW"])
    direction = "ahead of" if skew > 0 else "behind"
    message = f"the clock of {host.name} is about {abs(skew):.0f} s {direction} the others: check its time service"
    return Problem(message, kind="clock_skew", severity=ERROR if guards_will_refuse else WARNING, hosts=(host.name,))


def paused_jobs(hosts: Sequence[Host], now: float) -> Iterator[Problem]:
    """Once for each job. A host's own warning has its line and its age, so no two hosts would share one."""
    lines_of: dict[str, list[JobStatus]] = defaultdict(list)
    going_on: dict[tuple[str, str], list[JobStatus]] = defaultdict(list)
    for host in hosts:
        for job in host.jobs:
            if job.is_paused:
                lines_of[job.label].append(job)
            elif job.is_enabled:
                going_on[job.label, "" if job.is_fleet_job else job.user].append(job)
    for label, lines in lines_of.items():
        pauses = sorted((pause for line in lines for pause in line.pauses), key=lambda pause: pause.since or 0)
        oldest_for_reason: dict[str, str] = {}
        for pause in pauses:
            oldest_for_reason.setdefault(pause.reason, pause.describe(now))
        cause = f"job {label!r} is paused {named(oldest_for_reason.values())}"
        fix = "run ops.cronlock.resume when it may go on"
        paused_on = hosts_of(lines)
        others = going_on[label, "" if lines[0].is_fleet_job else lines[0].user]
        runs_on = [host for host in hosts_of(others) if host not in paused_on]
        if runs_on:
            cause += f" only on {named(paused_on)}, and still runs on {named(runs_on)}"
            fix = "run ops.cronlock.pause to hold it everywhere, or ops.cronlock.resume"
        yield Problem(cause, fix, kind=_PAUSED, hosts=tuple(paused_on))


def merge_own_problems(hosts: Sequence[Host]) -> Iterator[Problem]:
    return each_once({host.name: _problems_of_host(host) for host in hosts})


def each_once(problems_by_host: Mapping[str, Iterable[Problem]]) -> Iterator[Problem]:
    """A problem that fifty hosts share is listed once."""
    hosts_with: dict[Problem, list[str]] = defaultdict(list)
    for host, problems in problems_by_host.items():
        for problem in dict.fromkeys(problems):
            hosts_with[problem].append(host)
    for problem, names in hosts_with.items():
        yield replace(problem, hosts=tuple(names))


def _problems_of_host(host: Host) -> Iterator[Problem]:
    if host.problems is None:
        yield Problem("its crontabs were not verified", "give cron_guarded_info verify: true", kind="unverified")
    else:
        yield from _without_known_pauses(host.problems, host)
    for job in host.guarded:
        if job.is_enabled:
            yield from _problems_of_job(job)


def _without_known_pauses(problems: Sequence[Problem], host: Host) -> Sequence[Problem]:
    """`paused_jobs` reports those. But a paused line that is not an entry of ours is not among the host's jobs."""
    others = [problem for problem in problems if problem.kind != _PAUSED]
    are_all_known = len(problems) - len(others) <= sum(job.is_paused for job in host.jobs)
    return others if are_all_known else problems


def _problems_of_job(job: JobStatus) -> Iterator[Problem]:
    if job.redis and job.redis_error:
        yield Problem(f"fleet jobs cannot run: {job.redis_error}", kind="redis_down", severity=ERROR)
    elif job.redis_error:
        yield Problem(f"the lock of {job.label!r} could not be looked at: {job.redis_error}", kind="unknown")
    elif job.state is State.UNKNOWN and job.kind is not Kind.HAND_WRITTEN:
        yield Problem(f"the state of {job.label!r} is not known: {job.reason}", kind="unknown")
    elif job.state in _LOSSES and not job.is_fleet_job:
        yield _loss_of(job)
    elif job.last_run and job.state is State.FAILING and not job.is_fleet_job:
        yield _failure_of(job, job.last_run)
