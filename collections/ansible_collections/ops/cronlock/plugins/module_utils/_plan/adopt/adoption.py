"""Works out how to guard the lines that a table already has, and how to undo that."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from ..._crontab import adopted, shell
from ..._crontab.adopted import Identity, identity, locked_work
from ..._crontab.entry import split_delay
from ..._crontab.faults import faults_of, why_dropped
from ..._crontab.table import Row, Table, rows_in
from ..._model.job import CRONLOCK, SOLO, Job, LockId
from ..._model.keys import key_for_name
from ..._model.problems import Problem, Refusal
from ..apply.changes import check_fits
from ..apply.locks import Network, Ports, ports_in
from ..apply.schedules import lease_for, stable_hash
from . import adoptable
from .harms import ScriptReader

if TYPE_CHECKING:
    from ..._model.job import Guard


# Stored names are made with this, so it must never change.
_NOT_THE_JOB = re.compile(r"cd|test|\[\[?|\.|source|export|sleep|if|then|command|nice|ionice|env|-.*|")


@dataclass(frozen=True)
class LineChoice:
    """Which lines a task is about."""

    pattern: re.Pattern[str]
    user: str | None = None

    def rows_of(self, table: Table) -> list[Row]:
        return [row for row in table.rows if self.user in (None, row.user) and self._matches(row)]

    def _matches(self, row: Row) -> bool:
        # A line is tried as it was before adoption, so that the pattern picks the same lines afterwards.
        if self.pattern.search(row.head + adopted.original_command(row)):
            return True
        return bool(row.name and self.pattern.search(row.name))


@dataclass(frozen=True)
class AdoptionRequest:
    choice: LineChoice
    guard: Guard  # For lines that have none.
    bin_dir: str
    port_range: range
    alert_after: int | None = None
    metrics_dir: str = ""
    names_its_guard: bool = False  # Then a line that was adopted under the other guard is reported.


@dataclass(frozen=True)
class Surroundings:
    """What adoption needs to know of the host."""

    tables: Sequence[Table]
    known_users: Collection[str]
    network: Network
    # For each hand-written cronlock line: the text of its config file, or why our guard could not use that.
    configs: Mapping[Row, str | Problem]
    scripts: ScriptReader


class Skipped(NamedTuple):
    row: Row
    reason: str


@dataclass
class Adoption:
    table: Table
    skipped: list[Skipped]


@dataclass
class Adoptions:
    each: list[Adoption]  # In the order of the tables.
    assumed_free: set[int]  # Ports that the task has yet to try.


def restore(table: Table, choice: LineChoice) -> Table:
    rows = [row for row in choice.rows_of(table) if row.is_adopted]
    for row in rows:
        if row.is_paused:
            raise Refusal(
                f"job {row.name!r} in {row.where} is paused, and could not be resumed once restored: resume it first"
            )
    return table.edited({row.index: [row.head + adopted.original_command(row)] for row in rows})


def adopt(tables: Sequence[Table], request: AdoptionRequest, host: Surroundings) -> Adoptions:
    locks = _HostLocks(host)
    return Adoptions([_adopt_table(table, request, host, locks) for table in tables], locks.ports.assumed_free)


def _adopt_table(table: Table, request: AdoptionRequest, host: Surroundings, locks: _HostLocks) -> Adoption:
    faults = list(faults_of(table, host.known_users))
    dropped = why_dropped(table, faults)
    fault_on_line = {fault.line_index: fault for fault in faults}
    adopter = _Adopter(table, request, host, locks)
    lines = {}
    skipped = []
    for row in request.choice.rows_of(table):
        if request.names_its_guard and is_under_other_guard(row, request.guard):
            skipped.append(Skipped(row, why_guard_stays(row, request.guard)))
        if row.is_adopted and not table.dialect.excess(adopted.with_exec(row)):
            lines[row.index] = [row.head + adopted.with_exec(row)]
        elif row.is_adopted:
            skipped.append(Skipped(row, "it has no room for the `exec` that hides its guard: move it into a script"))
        if not row.is_enabled or row.managed_job:
            continue
        if row.index in fault_on_line:
            skipped.append(Skipped(row, fault_on_line[row.index].message))
        elif dropped:
            skipped.append(Skipped(row, f"cron does not run it: {dropped}"))
        else:
            try:
                lines[row.index] = [row.head + adopter.guarded(row)]
            except Refusal as reason:
                skipped.append(Skipped(row, str(reason)))
    return Adoption(table.edited(lines), skipped)


def is_under_other_guard(row: Row, guard: Guard) -> bool:
    """A line that had a guard of its own keeps it, whatever a task asks for."""
    job = row.managed_job
    return job is not None and job.adopted and not job.original_call and job.guard != guard


def why_guard_stays(row: Row, guard: Guard) -> str:
    return (
        f"it is adopted under {row.locks[0].guard}, and a run under {guard} would not see one that is going: between "
        f"two runs, restore it with state: absent, and then adopt it with guard: {guard}"
    )


class _HostLocks:
    """Which lines have which locks, in every table. It grows as lines are adopted."""

    def __init__(self, host: Surroundings) -> None:
        self._sharing: dict[LockId, dict[Identity, Row]] = defaultdict(dict)
        self._port_of: dict[tuple[str, Identity], int] = {}
        self.ports = Ports(host.network, ports_in(host.tables))
        for row in rows_in(host.tables):
            if row.is_enabled or row.is_paused:
                self._note(row)

    def port_for(self, row: Row, name: str, port_range: range) -> int:
        same_job = (name, locked_work(row))
        if same_job not in self._port_of:
            self._port_of[same_job] = self.ports.assign(row.user, name, port_range)
        return self._port_of[same_job]

    def claim(self, lock: LockId, row: Row, fix: str) -> None:
        for other_job, other in self._sharing[lock].items():
            if other_job != locked_work(row):
                raise Refusal(f"it would share {lock} with {other.where}: {fix}")
        self._sharing[lock].setdefault(locked_work(row), row)

    def _note(self, row: Row) -> None:
        for lock in row.locks:
            self._sharing[lock].setdefault(locked_work(row), row)
        if row.managed_job and row.managed_job.adopted and row.managed_job.port and not row.managed_job.original_call:
            self._port_of[row.name, locked_work(row)] = row.managed_job.port


class _Adopter:
    def __init__(self, table: Table, request: AdoptionRequest, host: Surroundings, locks: _HostLocks) -> None:
        self._request = request
        self._configs = host.configs
        self._scripts = host.scripts
        self._variants = _number_variants(table)
        self._shifts = _group_shifts(table)
        self._locks = locks

    def guarded(self, row: Row) -> str:
        """The line's command inside a guard, as the table is to have it."""
        adoptable.check_line(row)
        dialect = row.table.dialect
        delay, rest = adopted.after_delay(row)
        command, standard_input = dialect.split_input(rest.written)
        if rest.calls:
            original_call, command = adopted.without_call(command, rest.calls[0])
            job = self._under_its_own_lock(row, rest).replace(original_call=original_call)
        else:
            job = self._under_a_new_lock(row)
        if job.guard == CRONLOCK:
            adoptable.check_ticks(row)
            self._check_has_own_ticks(row)
            job = job.replace(pinned=True, zone=row.zone)
        adoptable.check_delay(row, delay, job)
        written = adopted.wrapped(job, delay, command, standard_input)
        check_fits(written, dialect)
        guarded_row = replace(row, written=written)
        adoptable.check_timing(guarded_row)
        if adopted.original_command(guarded_row) != row.written:
            raise Refusal("it could not be restored exactly: move the command into a script")
        adoptable.check_harms(guarded_row, self._scripts)
        return written

    def _check_has_own_ticks(self, row: Row) -> None:
        other = next((other for other in self._shifts.get(row, ()) if other is not row), None)
        if other:
            raise Refusal(
                f"{other.where} runs the same command after another sleep, and cronlock runs a job only once for each "
                "tick: adopt both with guard: solo, or make them one job that loops"
            )

    def _job(self, row: Row, guard: Guard) -> Job:
        return Job(
            guard=guard,
            name=self._name(row),
            user=row.user,
            schedule=row.schedule.lstrip("-"),
            program=os.path.join(self._request.bin_dir, guard),
            alert_after=self._request.alert_after,
            metrics_dir=self._request.metrics_dir,
            adopted=True,
        )

    def _under_a_new_lock(self, row: Row) -> Job:
        # What a script leaves running is a service that it has started. What the line itself does is the job.
        job = self._job(row, self._request.guard).replace(release_on_exit=not shell.sends_to_background(row.received))
        if job.guard == CRONLOCK:
            job = job.replace(key=key_for_name(job.name), lease=lease_for(job))
            self._locks.claim(job.lock, row, "rename one of them")
            return job
        job = job.replace(name=self._shared_name(row))
        return job.replace(port=self._locks.port_for(row, job.name, self._request.port_range))

    def _under_its_own_lock(self, row: Row, after_delay: Row) -> Job:
        call = after_delay.calls[0]
        adoptable.check_call(after_delay, call)
        if call.lock is None:
            raise Refusal("it has no fixed port or key to keep: rewrite it as a job")
        job = self._job(row, call.lock.guard)
        if job.guard == CRONLOCK:
            adoptable.check_settings(after_delay, call, self._configs[row])
            return job.replace(key=call.lock.key, settings=call.settings)
        self._locks.claim(call.lock, row, "leave them so, or give one of them another port")
        own = adoptable.solo_job_of(call)
        return job.replace(port=own.port, sleep=own.sleep, timeout=own.timeout, verbose=own.verbose)

    def _shared_name(self, row: Row) -> str:
        """A guard takes a holder of another name for a stranger, so lines that share a port share a name."""
        lines = [line for line in self._shifts.get(row, ()) if not line.calls and not line.marker]
        if row not in lines:
            return self._name(row)
        for line in lines:
            if line.managed_job and line.managed_job.guard == SOLO and not line.managed_job.original_call:
                return line.name
        unadopted = (line for line in lines if not line.managed_job)
        return self._name(min(unadopted, key=_seconds_asleep))

    def _name(self, row: Row) -> str:
        """Such as `report-0d199aa9`, and `report-0d199aa9-2` for a line that is meant to run beside it."""
        if row.marker:
            return row.marker
        programs = (os.path.basename(name) for name in shell.programs(row.bare_command))
        program = next((name for name in programs if not _NOT_THE_JOB.fullmatch(name)), "job")
        slug = re.sub(r"[^A-Za-z0-9._-]", "", program)[:24] or "job"
        name = f"{slug}-{stable_hash(*identity(row)) >> 32:08x}"
        if self._variants[row] > 1 and not row.calls:
            return f"{name}-{self._variants[row]}"
        return name


def _number_variants(table: Table) -> dict[Row, int]:
    """Tells apart lines of one command that are meant to run side by side: repeats, and those with other variables."""
    repeats: Counter[object] = Counter()
    numbers: dict[Identity, dict[object, int]] = defaultdict(dict)
    variants = {}
    for row in table.rows:
        if not row.is_enabled:
            continue
        job = identity(row)
        variables = frozenset(row.environment.items())
        repeats[job, variables, row.schedule] += 1
        variant = (variables, repeats[job, variables, row.schedule])
        variants[row] = numbers[job].setdefault(variant, len(numbers[job]) + 1)
    return variants


def _group_shifts(table: Table) -> dict[Row, list[Row]]:
    """For each line that runs one command in turn with others, as `job` and `sleep 30; job` do: all of those lines."""
    repeats: Counter[object] = Counter()
    groups: dict[object, list[Row]] = defaultdict(list)
    for row in table.rows:
        # Release 1.0.0 put the sleep inside the guard. Such a line holds its lock when the next one is due.
        is_lock_free_in_sleep = not row.managed_job or (row.is_adopted and row.delay == split_delay(row.command)[0])
        if is_lock_free_in_sleep and (row.is_enabled or row.is_paused):
            job = (locked_work(row), frozenset(row.environment.items()))
            start = (job, row.schedule, _seconds_asleep(row))
            repeats[start] += 1  # Lines that start together are meant to run side by side.
            groups[job, repeats[start]].append(row)
    return {row: rows for rows in groups.values() if len(set(map(_seconds_asleep, rows))) > 1 for row in rows}


def _seconds_asleep(row: Row) -> float:
    return row.delay.seconds if row.managed_job else adopted.after_delay(row)[0].seconds
