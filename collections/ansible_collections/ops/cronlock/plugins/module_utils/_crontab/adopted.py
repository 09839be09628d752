"""The text of an adopted line. It holds all that is needed to give back the original, byte for byte."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from .._model.job import SOLO, Job
from . import shell
from .calls import Call, find_calls
from .entry import EXEC, Delay, render_call, split_delay, split_delay_of_guard
from .table import Row

# What takes a hand-written guard's place, to start the command in the way that the guard did.
DIRECTLY = "/usr/bin/env "
BY_SHELL = "/bin/sh -c "
_QUOTE = r"'\''"
_GENERATED_NAME = re.compile(r".+-[0-9a-f]{8}(-[0-9]+)?")


class Identity(NamedTuple):
    """Lines that agree in this are one job on several schedules, and may share a lock."""

    user: str
    command: str  # With its input, and without any guard.


def is_generated_name(name: str) -> bool:
    """Adoption names a line that has no marker after its program and a hash, as in `report-0d199aa9`."""
    return _GENERATED_NAME.fullmatch(name) is not None


def without_call(command: str, call: Call) -> tuple[str, str]:
    """The command up to the end of a guard's flags, and the command with that guard cut out."""
    is_one_quoted_word = len(call.job) == 1 and call.job[0].raw != call.job[0].value
    stand_in = BY_SHELL if call.guard == SOLO and is_one_quoted_word else DIRECTLY
    end = call.job[0].start
    return command[:end], command[: call.program.start] + stand_in + command[end:]


def wrapped(job: Job, delay: Delay, command: str, standard_input: str) -> str:
    """Backslashes and % stay as they were written, so that cron does to them what it did before."""
    return delay.around_guard(render_call(job), f"""'{command.replace("'", _QUOTE)}'""") + standard_input


def with_exec(row: Row) -> str:
    """An adopted line's command, with the `exec` that an older entry lacks. All else stays as it is."""
    text, standard_input = row.table.dialect.split_input(row.written)
    delay, call = split_delay_of_guard(text)
    program, *_flags, command = shell.commands(call)[0].after_assignments()
    if program.raw == EXEC:
        return row.written
    new_call = f"{call[: program.start]}{EXEC} {call[program.start : command.start].rstrip()}"
    return delay.around_guard(new_call, command.raw) + standard_input


def original_command(row: Row) -> str:
    """What the line held, as written, before it was adopted."""
    if row.managed_job is None or not row.managed_job.adopted:
        return row.written
    text, standard_input = row.table.dialect.split_input(row.written)
    delay, call = split_delay_of_guard(text)
    command = shell.commands(call)[-1].words[-1].raw[1:-1].replace(_QUOTE, "'")
    return delay.around(_with_call_put_back(command, row.managed_job.original_call)) + standard_input


def _with_call_put_back(command: str, original_call: str) -> str:
    # A call is only recognised if a command follows it.
    calls = find_calls(original_call + "job", {})
    if not calls:
        return command
    for stand_in in (DIRECTLY, BY_SHELL):
        start = original_call[: calls[-1].program.start] + stand_in
        if command.startswith(start):
            return original_call + command[len(start) :]
    return command


def original(row: Row) -> Row:
    return replace(row, written=original_command(row)) if row.is_adopted else row


def identity(row: Row) -> Identity:
    return Identity(row.user, original(row).bare_command + row.table.dialect.split_input(row.written)[1])


def after_delay(row: Row) -> tuple[Delay, Row]:
    """The sleep that an unadopted line begins with, and the line without it."""
    text, standard_input = row.table.dialect.split_input(row.written)
    delay, command = split_delay(text)
    return delay, replace(row, written=command + standard_input) if delay.before else row


def locked_work(row: Row) -> Identity:
    """What the line needs a lock for: `job` and `sleep 30; job` agree in it."""
    if row.managed_job and not row.managed_job.adopted:
        return identity(row)
    return identity(after_delay(original(row))[1])
