"""Works out how to guard the lines that a table already has, and how to undo that."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from .._crontab import adopted, shell
from .._crontab.adopted import identity
from .._crontab.calls import Call
from .._crontab.entry import CRONLOCK, SOLO, Entry, Lock
from .._crontab.faults import faults_of, why_dropped
from .._crontab.table import PAUSED, Row, Table
from .._guard.base import GuardError
from .._guard.keys import key_for_name
from .._guard.solo_flags import SoloFlags
from .._refusal import Refusal
from . import adoptable
from .changes import check_fits
from .locks import ports_in
from .options import Host
from .ports import Network, Ports
from .schedules import lease_for, stable_hash

_NOT_THE_JOB = re.compile(r"cd|test|\[\[?|\.|source|export|sleep|if|then|command|nice|ionice|env|-.*|")


@dataclass(frozen=True)
class Choice:
    pattern: re.Pattern[str]
    user: str | None = None

    def rows_of(self, table: Table) -> list[Row]:
        """The pattern is tried on a line as it was before adoption, so that it picks the same lines afterwards."""
        return [
            row
            for row in table.rows
            if self.user in (None, row.user)
            and (
                self.pattern.search(row.head + adopted.original_command(row))
                or (row.name and self.pattern.search(row.name))
            )
        ]


@dataclass(frozen=True)
class Wish:
    choice: Choice
    guard: str
    port_range: range
    alert_after: str
    metrics_dir: str
    config_of: Callable[[Row, Call], str]  # Reads a hand-written cronlock's config file, and may refuse it.


@dataclass
class Adoption:
    table: Table
    skipped: list[tuple[Row, str]] = field(default_factory=list)


def restore(table: Table, choice: Choice) -> Table:
    rows = [row for row in choice.rows_of(table) if row.entry and row.entry.adopted]
    for row in (row for row in rows if row.off == PAUSED):
        raise Refusal(
            f"job {row.name!r} in {row.where} is paused, and could not be resumed once restored: resume it first"
        )
    return table.edited({row.index: [row.head + adopted.original_command(row)] for row in rows})


def adopt(table: Table, tables: Sequence[Table], wish: Wish, host: Host, network: Network) -> Adoption:
    faults = list(faults_of(table, host.user_exists))
    dropped = why_dropped(table, faults)
    faulty = {fault.line_index: fault.message for fault in faults}
    adopter = _Adopter(table, tables, wish, host, Ports(network, ports_in(tables)))
    lines, skipped = {}, []
    for row in wish.choice.rows_of(table):
        if row.off or row.entry:
            continue
        try:
            if dropped or row.index in faulty:
                raise Refusal(faulty.get(row.index) or f"cron does not run it: {dropped}")
            lines[row.index] = [row.head + adopter.guarded(row)]
        except Refusal as reason:
            skipped.append((row, str(reason)))
    return Adoption(table.edited(lines), skipped)


class _Adopter:
    def __init__(self, table: Table, tables: Sequence[Table], wish: Wish, host: Host, ports: Ports) -> None:
        self._wish, self._host, self._ports = wish, host, ports
        self._sharing: dict[Lock, dict[tuple[str, str], Row]] = defaultdict(dict)
        self._port_of: dict[tuple[str, tuple[str, str]], int] = {}
        for row in (row for other in tables if not other.is_stray for row in other.rows if not row.off):
            for lock in row.locks:
                self._sharing[lock].setdefault(identity(row), row)
            if row.entry and row.entry.adopted and row.entry.port and not row.entry.was:
                self._port_of[row.name, identity(row)] = row.entry.port
        self._variants = _number_variants(table)

    def guarded(self, row: Row) -> str:
        dialect = row.table.dialect
        command, standard_input = dialect.split_input(row.written)
        adoptable.check_line(row)
        entry = Entry(
            name=self._name(row),
            user=row.user,
            schedule=row.schedule.lstrip("-"),
            command="",
            program=os.path.join(self._host.bin_dir, row.calls[0].guard if row.calls else self._wish.guard),
            alert_after=self._wish.alert_after,
            metrics_dir=self._wish.metrics_dir,
            adopted=True,
        )
        if row.calls:
            was, command = adopted.without_call(command, row.calls[0])
            entry = self._with_lock_of(row.calls[0], row, replace(entry, was=was))
        elif entry.guard == SOLO:
            job = entry.name, identity(row)
            self._port_of[job] = self._port_of.get(job) or self._ports.assign(
                row.user, entry.name, self._wish.port_range
            )
            entry = replace(entry, port=self._port_of[job])
        else:
            entry = replace(entry, key=key_for_name(entry.name))
            self._claim(entry.lock, row, "rename one of them")
        if entry.guard == CRONLOCK:
            adoptable.check_ticks(row)
            entry = replace(entry, pinned=True, zone=row.zone, lease="" if entry.was else lease_for(entry.schedule))
        written = adopted.wrapped(entry, command, standard_input)
        check_fits(written, dialect)
        if adopted.original_command(replace(row, written=written)) != row.written:
            raise Refusal("it could not be restored exactly: move the command into a script")
        return written

    def _claim(self, lock: Lock, row: Row, fix: str) -> None:
        other = next((other for job, other in self._sharing[lock].items() if job != identity(row)), None)
        if other:
            raise Refusal(f"it would share {lock} with {other.where}: {fix}")
        self._sharing[lock].setdefault(identity(row), row)

    def _name(self, row: Row) -> str:
        if row.marker:
            return row.marker
        commands = (command.after_assignments() for command in shell.commands(row.bare_command))
        programs = (os.path.basename(words[0].value) for words in commands if words)
        program = next((name for name in programs if not _NOT_THE_JOB.fullmatch(name)), "job")
        copy = f"-{self._variants[row]}" if self._variants[row] > 1 and not row.calls else ""
        slug = re.sub(r"[^A-Za-z0-9._-]", "", program)[:24] or "job"
        return f"{slug}-{stable_hash(*identity(row)) >> 32:08x}{copy}"

    def _with_lock_of(self, call: Call, row: Row, entry: Entry) -> Entry:
        adoptable.check_call(row, call)
        if call.lock is None:
            raise Refusal("it has no fixed port or key to keep: rewrite it as a job")
        if call.guard == CRONLOCK:
            adoptable.check_settings(row, call, self._wish.config_of(row, call))
            settings = tuple(word.value.partition("=")[::2] for word in call.assignments)
            return replace(entry, key=call.lock.id, settings=settings)
        self._claim(call.lock, row, "leave them so, or give one of them another port")
        words = [f"-{name}" if value is None else f"-{name}={value}" for name, value in call.flags.items()]
        try:
            flags = SoloFlags([*words, "job"])
        except GuardError as error:
            raise Refusal(f"solo would refuse its flags: {error}") from error
        sleep, timeout = flags.text("sleep"), flags.text("timeout")
        return replace(entry, port=flags.port, sleep=sleep, timeout=timeout, verbose=flags.is_on("verbose"))


def _number_variants(table: Table) -> dict[Row, int]:
    """Tells apart lines of one command that are meant to run side by side: repeats, and those with other variables."""
    repeats: Counter[object] = Counter()
    numbers: dict[tuple[str, str], dict[object, int]] = defaultdict(dict)
    variants = {}
    for row in (row for row in table.rows if not row.off):
        job, variables = identity(row), frozenset(row.environment.items())
        repeats[job, variables, row.schedule] += 1
        variants[row] = numbers[job].setdefault(
            (variables, repeats[job, variables, row.schedule]), len(numbers[job]) + 1
        )
    return variants
