"""Lines that cron rejects, or accepts and never runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from .._guard.schedule import FIELDS, REBOOT, BackwardRange, Schedule, ScheduleError
from .dialect import BUSYBOX, DEBIAN, Dialect
from .table import ASSIGNMENT, Row, Table

# What web pages and Windows editors leave in pasted text. Cron takes none of them for a blank.
_INVISIBLE = re.compile("[\u00a0\u2000-\u200d\u202f\u2060\u3000\ufeff]")


class Fault(NamedTuple):
    line_index: int
    message: str
    rejected: bool = True  # Else cron loads the line, but it cannot do what its author meant.


def faults_of(table: Table, user_exists: Callable[[str], bool]) -> Iterator[Fault]:
    rows = {row.index: row for row in table.rows}
    for index, line in enumerate(table.lines):
        if line.lstrip(" \t")[:1] in ("", "#"):
            continue
        if index in rows:
            faults = list(_faults_of_job(rows[index], user_exists))
        else:
            faults = [Fault(index, message) for message in _faults_of_other_line(line, table.dialect)]
        yield from _blamed_on_invisible_text(index, rows[index].head if index in rows else line, faults)
        if index == len(table.lines) - 1 and table.dialect is not BUSYBOX:
            yield Fault(index, "the last line has no newline: add one")


def why_dropped(table: Table, faults: list[Fault]) -> str:
    """Why cron runs nothing in the table, if that is so."""
    if table.is_too_long:
        return f"{table.dialect.name} ignores a table of more than {table.dialect.most_lines} lines: split it"
    rejected = next((fault for fault in faults if fault.rejected), None)
    if rejected and table.dialect is DEBIAN and not table.dropped:
        line = f"line {rejected.line_index + 1}"
        return f"{DEBIAN.name} ignores a whole file for one bad line, and in {line} {rejected.message}"
    return table.dropped


@lru_cache(maxsize=None)
def schedule_of(text: str) -> Schedule | None:
    """None if it has no ticks that could be foretold."""
    try:
        schedule = Schedule(text.lstrip("-"))
    except ScheduleError:
        return None
    return schedule if schedule.ever_fires() else None


def _blamed_on_invisible_text(index: int, text: str, faults: list[Fault]) -> list[Fault]:
    """Such text can also turn a job that has an = in it into a variable, which cron accepts without a word."""
    assignment = ASSIGNMENT.match(text)
    invisible = _INVISIBLE.search(text, 0, assignment.end("name") if assignment else len(text))
    if invisible is None or not (faults or assignment):
        return faults
    message = f"column {invisible.start() + 1} has the invisible character U+{ord(invisible[0]):04X}: retype the line"
    return [Fault(index, message, any(fault.rejected for fault in faults))]


def _faults_of_job(row: Row, user_exists: Callable[[str], bool]) -> Iterator[Fault]:
    dialect = row.table.dialect
    yield from (Fault(row.index, *fault) for fault in _faults_of_schedule(row.schedule, dialect))
    if not user_exists(row.user):
        yield Fault(row.index, f"there is no user {row.user!r}: create the user, or correct the line")
    if dialect.excess(row.written):
        yield Fault(row.index, f"the command is over {dialect.longest_command} bytes: move it into a script")
    if row.written.endswith("\r"):
        yield Fault(row.index, "the command ends in a carriage return: save the file with Unix line ends", False)


@lru_cache(maxsize=None)
def _faults_of_schedule(text: str, dialect: Dialect) -> list[tuple[str, bool]]:
    if text == REBOOT:
        return []
    # cronie's extensions are no fault there. Debian cron reads up to a ~ or #, and skips the rest of the field.
    plain = re.sub(r"(?<=\w)[~#]\S*", "", text) if dialect is DEBIAN else re.sub(r"\d*~\d*", "*", text.lstrip("-"))
    faults = []
    for field, value in zip(FIELDS, plain.split() if " " in plain else ()):
        for part in value.split(","):
            try:
                field.parse(part)
            except ScheduleError as error:
                faults.append((str(error), not isinstance(error, BackwardRange)))
    try:
        return faults or ([] if Schedule(plain).ever_fires() else [(f"schedule {text!r} never fires", False)])
    except ScheduleError as error:
        return [(str(error), True)]


def _faults_of_other_line(line: str, dialect: Dialect) -> Iterator[str]:
    assignment = ASSIGNMENT.match(line)
    if line.strip(" \t") == "\r":
        yield "there is only a carriage return: save the file with Unix line ends"
    elif assignment is None:
        yield "there is neither a job nor NAME=value: correct the line, or comment it out"
    elif not assignment["value"].strip() and dialect is DEBIAN:
        yield f'{assignment["name"]} has no value: write {assignment["name"]}=""'
    elif not re.fullmatch(r"""[^'"].*|"[^"]*"\s*|'[^']*'\s*|""", assignment["value"], re.S):
        yield f"{assignment['name']} has text after its quotes, or an open quote: quote the whole value"
