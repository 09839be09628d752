"""Lines that cron rejects, or accepts and never runs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from .._model.problems import Problem
from .._model.schedule import FIELDS, REBOOT, BackwardRange, Field, Schedule, ScheduleError
from .dialect import BUSYBOX, CRONIE, DEBIAN, Dialect
from .table import ASSIGNMENT, Row, Table

# What web pages and Windows editors leave in pasted text. Cron takes none of them for a blank.
_INVISIBLE = re.compile("[\u00a0\u2000-\u200d\u202f\u2060\u3000\ufeff]")


class Fault(NamedTuple):
    line_index: int
    message: str
    rejected: bool = True  # Else cron loads the line, but it cannot do what its author meant.
    is_certain: bool = True  # Else it depends on the build of cron, in a way that cannot be seen.


def faults_of(table: Table, known_users: Collection[str]) -> Iterator[Fault]:
    rows = {row.index: row for row in table.rows}
    for index, line in enumerate(table.lines):
        if line.lstrip(" \t")[:1] in ("", "#"):
            continue
        if index in rows:
            faults = list(_faults_of_job(rows[index], known_users))
        else:
            faults = [Fault(index, message) for message in _faults_of_other_line(line, table.dialect)]
        yield from _blamed_on_invisible_text(index, rows[index].head if index in rows else line, faults)
        if index == len(table.lines) - 1 and not table.dialect.is_a(BUSYBOX):
            yield Fault(index, "the last line has no newline: add one")


def why_dropped(table: Table, faults: list[Fault]) -> Problem | None:
    """Why cron runs nothing in the table, if that is so."""
    if table.is_too_long:
        return Problem(
            f"{table.dialect.name} ignores a table of more than {table.dialect.most_lines} lines", "split it"
        )
    if table.dropped or not table.dialect.is_a(DEBIAN):
        return table.dropped
    for fault in faults:
        if fault.rejected:
            cause = f"in line {fault.line_index + 1} {fault.message}"
            return Problem(f"{DEBIAN.name} ignores a whole file for one bad line, and {cause}")
    return None


@lru_cache(maxsize=None)
def schedule_of(text: str) -> Schedule | None:
    """None if it has no ticks that could be foretold."""
    try:
        schedule = Schedule(text.lstrip("-"))
    except ScheduleError:
        return None
    return schedule if schedule.ever_fires() else None


@lru_cache(maxsize=None)
def meaning_of(text: str) -> object:
    """Equal for two ways to write one schedule, such as `5 * * * sun` and `05 * * * 0`."""
    schedule = schedule_of(text)
    return schedule.meaning() if schedule else text.lower()


def _blamed_on_invisible_text(index: int, text: str, faults: list[Fault]) -> list[Fault]:
    """Such text can also turn a job that has an = in it into a variable, which cron accepts without a word."""
    assignment = ASSIGNMENT.match(text)
    invisible = _INVISIBLE.search(text, 0, assignment.end("name") if assignment else len(text))
    if invisible is None or not (faults or assignment):
        return faults
    message = f"column {invisible.start() + 1} has the invisible character U+{ord(invisible[0]):04X}: retype the line"
    return [Fault(index, message, any(fault.rejected for fault in faults))]


def _faults_of_job(row: Row, known_users: Collection[str]) -> Iterator[Fault]:
    dialect = row.table.dialect
    yield from (fault._replace(line_index=row.index) for fault in _faults_of_schedule(row.launch_times, dialect))
    if row.user not in known_users:
        yield Fault(row.index, f"there is no user {row.user!r}: create the user, or correct the line")
    if dialect.excess(row.written):
        yield Fault(row.index, f"the command is over {dialect.longest_command} bytes: move it into a script")
    if row.managed_job and row.command.startswith("-"):
        yield Fault(
            row.index, f"the shell takes the start of {row.command[:3]!r} for an option: remove it", rejected=False
        )
    if row.written.endswith("\r"):
        yield Fault(
            row.index, "the command ends in a carriage return: save the file with Unix line ends", rejected=False
        )


@lru_cache(maxsize=None)
def _faults_of_schedule(text: str, dialect: Dialect) -> list[Fault]:
    plain = _without_extensions(text, dialect)
    if plain == REBOOT:
        return []
    faults = []
    if not plain.startswith("@"):
        for field, value in zip(FIELDS, plain.split()):
            for part in value.split(","):
                faults += _faults_of_field(field, part, dialect)
    try:
        if not faults and not Schedule(plain).ever_fires():
            faults.append(Fault(0, f"schedule {text!r} never fires", rejected=False))
    except ScheduleError as error:
        faults.append(Fault(0, str(error)))
    return faults


def _without_extensions(text: str, dialect: Dialect) -> str:
    if dialect.is_a(DEBIAN):  # It reads up to a ~ or #, and skips the rest of the field.
        return re.sub(r"(?<=\w)[~#]\S*", "", text)
    return re.sub(r"\w*~\w*", "*", text.lstrip("-"))


def _faults_of_field(field: Field, part: str, dialect: Dialect) -> list[Fault]:
    try:
        field.parse(part)
    except BackwardRange as error:
        if dialect.is_a(CRONIE) and field.name == "weekday" and part.lower().endswith(("-sun", "-0")):
            message = f"weekday '{part}' fires only on cronie after 1.7.2: end the range with 7"
            return [Fault(0, message, rejected=False, is_certain=False)]
        return [Fault(0, str(error), rejected=False)]
    except ScheduleError as error:
        return [Fault(0, str(error))]
    return []


def _faults_of_other_line(line: str, dialect: Dialect) -> Iterator[str]:
    assignment = ASSIGNMENT.match(line)
    if line.strip(" \t") == "\r":
        yield "there is only a carriage return: save the file with Unix line ends"
    elif assignment is None:
        yield "there is neither a job nor NAME=value: correct the line, or comment it out"
    elif not assignment["value"].strip() and not dialect.takes_empty_values:
        yield f'{assignment["name"]} has no value: write {assignment["name"]}=""'
    elif not re.fullmatch(r"""[^'"].*|"[^"]*"\s*|'[^']*'\s*|""", assignment["value"], re.S):
        yield f"{assignment['name']} has text after its quotes, or an open quote: quote the whole value"
