"""What a guard would break in a job, or what would break the guard. Each harm comes with its cure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._crontab.table import Row
from .._refusal import Problem
from .dispatchers import ScriptReader, dispatcher_of
from .problems import describe
from .rewriters import rewriter_of

DISPATCHER = "dispatcher"
REWRITTEN = "rewritten"
SCRIPT_UNREAD = "script_unread"


def harms_of(row: Row, reader: ScriptReader) -> list[Problem]:
    return [harm for harm in (_rewriting(row), _dispatching(row, reader)) if harm]


def problems_of_guarding(rows: Iterable[Row], reader: ScriptReader) -> Iterator[Problem]:
    """Of the lines that have a guard. These are warnings, as reading a script proves less than running it."""
    for row in rows:
        if row.locks and (row.is_enabled or row.is_paused):
            for harm in harms_of(row, reader):
                # A guard that is not ours, in another tool's block, was put there by that tool.
                if row.entry or harm.kind != REWRITTEN:
                    yield harm.about(describe(row))


def _rewriting(row: Row) -> Problem | None:
    tool = rewriter_of(row)
    if tool is None:
        return None
    return Problem(
        f"{tool} writes this line, and its next run would undo a guard or a pause",
        f"take the job out of {tool} and manage it with cron_guarded, or have {tool} write the guard's call",
        kind=REWRITTEN,
    )


def _dispatching(row: Row, reader: ScriptReader) -> Problem | None:
    try:
        call = dispatcher_of(row, reader)
    except TimeoutError as error:
        return Problem(
            f"it is not known whether a guard harms it, as {error}", "is a network mount down?", kind=SCRIPT_UNREAD
        )
    if call is None:
        return None
    return Problem(
        f"{call} starts other tasks as they fall due, and under a guard one long task makes it drop or delay the rest",
        "leave it unguarded, and use its own locks for each task, such as Laravel's withoutOverlapping()",
        kind=DISPATCHER,
    )
