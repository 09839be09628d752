"""Works out how to guard the lines that a table already has, and how to undo that."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from .._crontab import adopted, shell
from .._crontab.adopted import identity
from .._crontab.calls import FLOCK, Call
from .._crontab.dialect import BUSYBOX, CRONIE
from .._crontab.entry import CRONLOCK, SOLO, Entry, Lock
from .._crontab.faults import faults_of, schedule_of, why_dropped
from .._crontab.secrets import looks_secret
from .._crontab.table import Row, Table
from .._guard.base import GuardError
from .._guard.keys import key_for_name
from .._guard.schedule import REBOOT
from .._guard.solo_flags import SoloFlags
from .._refusal import Refusal
from .changes import check_fits
from .locks import ports_in
from .options import Host
from .ports import Network, Ports
from .schedules import busybox_difference, lease_for, stable_hash

_KEPT_SOLO_FLAGS = ("port", "silent", "verbose", "sleep", "timeout", "noport")
_SEARCHES_PROCESSES = re.compile(r"\bp(grep|kill)( +-\w+)* +(-\w*f|--full)|\bps\b[^|]*\| *e?grep\b")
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
    # Whether a hand-written cronlock, given its path, has a config file beside it that ours would not read.
    has_own_config: Callable[[str], bool]


@dataclass
class Adoption:
    table: Table
    skipped: list[tuple[Row, str]] = field(default_factory=list)


def restore(table: Table, choice: Choice) -> Table:
    rows = [row for row in choice.rows_of(table) if row.entry and row.entry.adopted]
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
        _check_can_be_wrapped(row)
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
            entry = _with_ticks(entry, row)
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
        if len(row.calls) > 1 or not call.is_plain or "\\" in entry.was:
            raise Refusal("its guard is one of several, quoted, or started by another program: rewrite it as a job")
        if call.lock is None:
            raise Refusal("it has no fixed port or key to keep: rewrite it as a job")
        if call.guard == CRONLOCK:
            return self._with_key_of(call, call.lock, entry)
        self._claim(call.lock, row, "give one of them another port")
        words = [f"-{name}" if value is None else f"-{name}={value}" for name, value in call.flags.items()]
        try:
            flags = SoloFlags([*words, "job"])
        except GuardError as error:
            raise Refusal(f"solo would refuse its flags: {error}") from error
        _check_flags_are_kept(call, _KEPT_SOLO_FLAGS)
        sleep, timeout = flags.text("sleep"), flags.text("timeout")
        return replace(entry, port=flags.port, sleep=sleep, timeout=timeout, verbose=flags.is_on("verbose"))

    def _with_key_of(self, call: Call, lock: Lock, entry: Entry) -> Entry:
        _check_flags_are_kept(call, ("key",))
        settings = tuple(word.value.partition("=")[::2] for word in call.assignments)
        if any(looks_secret(name) for name, value in settings):
            raise Refusal("its Redis password would show in the process list: move that to /etc/cronlock.conf")
        set_earlier = re.search(
            r"CRONLOCK_|(^|[;&| ])(\.|source) ", entry.was[: (call.assignments or [call.program])[0].start]
        )
        if set_earlier or not all(word.is_literal() for word in call.assignments):
            raise Refusal("only a shell can work out its lock's settings: move them to /etc/cronlock.conf")
        if self._wish.has_own_config(call.program.value):
            raise Refusal(f"{call.program.value} has a cronlock.conf beside it: move that to /etc/cronlock.conf")
        return replace(entry, key=lock.id, settings=settings)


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


def _check_flags_are_kept(call: Call, kept: tuple[str, ...]) -> None:
    for name in call.flags:
        if name not in kept:
            raise Refusal(f"its guard's flag {name!r} would be lost: rewrite it as a job")


def _check_can_be_wrapped(row: Row) -> None:
    dialect = row.table.dialect
    if any(call.guard == FLOCK for call in row.calls):
        raise Refusal("it already uses flock")
    if dialect is CRONIE and re.match(r"-[a-z] ", row.written):
        raise Refusal(f"its {row.written[:2]} is an option to cronie: remove that first")
    if dialect is BUSYBOX and row.written.endswith("\\"):
        raise Refusal(f"{dialect.name} joins it to the next line: write it on one")
    if _SEARCHES_PROCESSES.search(row.received):
        raise Refusal("it searches the process list, where it would find its own guard: rewrite it as a job")
    if "SHELL" in row.environment and not re.fullmatch(r"[\w./+-]+", row.environment["SHELL"]):
        raise Refusal("the table's SHELL is not a plain path: correct that first")
    if not row.received.strip():
        raise Refusal("its command is empty")


def _with_ticks(entry: Entry, row: Row) -> Entry:
    differs = row.table.dialect is BUSYBOX and schedule_of(entry.schedule) and busybox_difference(entry.schedule)
    if differs or (entry.schedule != REBOOT and schedule_of(entry.schedule) is None):
        raise Refusal("hosts could not agree on its ticks: write a schedule that every cron reads alike")
    return replace(entry, pinned=True, zone=row.zone, lease="" if entry.was else lease_for(entry.schedule))
