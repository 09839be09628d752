"""Finds jobs that share a lock, and commands that have two."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..._crontab.adopted import locked_work, original
from ..._crontab.calls import FLOCK, Call
from ..._crontab.faults import schedule_of
from ..._crontab.table import Row, describe, listed
from ..._model.job import SOLO, Job, LockId
from ..._model.problems import ERROR, Problem


def problems_of_groups(rows: Sequence[Row]) -> Iterator[Problem]:
    members: dict[str, dict[tuple[str, int], Row]] = defaultdict(dict)  # One for each guard and port.
    groups_on: dict[int, dict[str, Row]] = defaultdict(dict)
    first_row_on: dict[int, Row] = {}
    for row in rows:
        for port in row.ports:
            first_row_on.setdefault(port, row)
        for job in row.group_members:
            members[job.lock_group].setdefault((job.guard, job.group_port), row)
            if job.group_port:
                groups_on[job.group_port].setdefault(job.lock_group, row)
    for group, differing in members.items():
        if len(differing) > 1:
            yield Problem(
                f"{listed(list(differing.values()))} differ in guard or group port, so they do not take turns in "
                f"lock_group {group!r}",
                "give them one guard, and run their tasks again",
                kind="split_group",
                severity=ERROR,
            )
    for port, groups in groups_on.items():
        first, *others = groups
        sharers = [describe(first_row_on[port])] if port in first_row_on else []
        sharers += [f"lock_group {name!r}" for name in others]
        if sharers:
            yield Problem(
                f"port {port} is used by lock_group {first!r} and by {sharers[0]}",
                "rename the group, which gives it another port",
                kind="port_collision",
                severity=ERROR,
            )


def problems_between_lines(rows: Sequence[Row]) -> Iterator[Problem]:
    sharing: dict[LockId, list[Row]] = defaultdict(list)
    for row in rows:
        for lock in set(row.locks):
            sharing[lock].append(row)
        if row.managed_job and row.locks[0] in row.locks[1:]:
            yield Problem(
                f"{describe(row)} takes {row.locks[0]} twice, so it never runs", kind="nested_lock", severity=ERROR
            )
    for lock, lines in sharing.items():
        if len(lines) > 1:
            yield from _problems_of_shared_lock(lock, lines)
    yield from problems_of_groups(rows)
    yield from _commands_under_two_locks(rows)


def _problems_of_shared_lock(lock: LockId, lines: Sequence[Row]) -> Iterator[Problem]:
    jobs = list({_job_under(lock, row): row for row in lines}.values())
    if lock.guard == SOLO:
        if len(jobs) > 1:
            yield Problem(
                f"{lock} is used by {listed(jobs)}",
                "give each a port of its own",
                kind="port_collision",
                severity=ERROR,
            )
    elif any(row.managed_job and not row.managed_job.pinned for row in lines):
        yield Problem(
            f"{lock} is used by {listed(lines)}", "rename one, or set key on both", kind="key_collision", severity=ERROR
        )
    elif _can_coincide(jobs):
        message = (
            "share a key and can be due in the same minute, when only one of them runs: stagger them, or give them "
            "one lock_group in place of the key, so that they take turns"
        )
        yield Problem(f"{listed(jobs)} {message}", kind="shared_ticks")


def _job_under(lock: LockId, row: Row) -> object:
    """People put one command on one port in several lines, as in `sleep 30; solo ...`, so that it cannot overlap."""
    for call in original(row).calls:
        if call.lock == lock:
            return row.user, tuple(word.value for word in call.job)
    return row.user, row.name, locked_work(row)


def _can_coincide(rows: Sequence[Row]) -> bool:
    if len({row.zone for row in rows if row.managed_job}) > 1:
        return True
    schedules = [schedule_of(row.schedule) for row in rows if row.managed_job]
    times = [at for schedule in schedules if schedule for at in schedule.times_of_day()]
    return len(set(times)) < len(times)


def _commands_under_two_locks(rows: Sequence[Row]) -> Iterator[Problem]:
    lines_by_lock: dict[object, dict[LockId | str, Row]] = defaultdict(dict)
    for row in rows:
        surroundings = _surroundings_of(row.managed_job)
        flock = _flock_call(row)
        if row.locks:
            lines_by_lock[row.user, locked_work(row).command, surroundings].setdefault(row.locks[0], row)
        elif flock:
            lines_by_lock[row.user, _command_after(flock, row), surroundings].setdefault(flock.job[0].value, row)
    for lines in lines_by_lock.values():
        if len(lines) > 1:
            message = "run one command under different locks, so it can overlap itself: make them one job"
            yield Problem(f"{listed(list(lines.values()))} {message}", kind="two_locks")


def _surroundings_of(job: Job | None) -> tuple[object, ...]:
    if job is None:
        return ("", ())
    if job.secret_env:  # Their values are not in the line, and may be all that tells two jobs apart.
        return (job.name,)
    return job.chdir, job.job_env


def _flock_call(row: Row) -> Call | None:
    """Its first word is the lock file, and the rest is the command."""
    return next((call for call in row.calls if call.guard == FLOCK and len(call.job) > 1), None)


def _command_after(flock: Call, row: Row) -> str:
    if flock.job[1].value == "-c":
        return flock.job[-1].value
    return row.command[flock.job[1].start :].strip()
