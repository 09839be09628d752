"""The text of an adopted line. It holds all that is needed to give back the original, byte for byte."""

from __future__ import annotations

from dataclasses import replace

from . import shell
from .calls import Call, find_calls
from .entry import SOLO, Entry, render_call
from .table import Row

# What takes a hand-written guard's place, to start the command in the way that the guard did.
DIRECTLY, BY_SHELL = "/usr/bin/env ", "/bin/sh -c "
_QUOTE = r"'\''"


def without_call(command: str, call: Call) -> tuple[str, str]:
    """The command up to the end of a guard's flags, and the command with that guard cut out."""
    is_one_quoted_word = len(call.job) == 1 and call.job[0].raw != call.job[0].value
    stand_in = BY_SHELL if call.guard == SOLO and is_one_quoted_word else DIRECTLY
    end = call.job[0].start
    return command[:end], command[: call.program.start] + stand_in + command[end:]


def wrapped(entry: Entry, command: str, standard_input: str) -> str:
    """Backslashes and % stay as they were written, so that cron does to them what it did before."""
    return f"""{render_call(entry)} '{command.replace("'", _QUOTE)}'{standard_input}"""


def original_command(row: Row) -> str:
    """What the line held, as written, before it was adopted."""
    if row.entry is None or not row.entry.adopted:
        return row.written
    call, standard_input = row.table.dialect.split_input(row.written)
    command = shell.commands(call)[-1].words[-1].raw[1:-1].replace(_QUOTE, "'")
    for cut in find_calls(row.entry.was + "job", {})[-1:]:
        for stand_in in (DIRECTLY, BY_SHELL):
            start = row.entry.was[: cut.program.start] + stand_in
            if command.startswith(start):
                return row.entry.was + command[len(start) :] + standard_input
    return command + standard_input


def original(row: Row) -> Row:
    return replace(row, written=original_command(row)) if row.entry and row.entry.adopted else row


def identity(row: Row) -> tuple[str, str]:
    """Lines that agree in this are one job on several schedules, and may share a lock."""
    return row.user, original(row).bare_command + row.table.dialect.split_input(row.written)[1]
