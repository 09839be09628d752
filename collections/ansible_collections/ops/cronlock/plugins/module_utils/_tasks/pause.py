"""Pauses jobs, and lifts their pauses. `wait.py` then waits for their runs, without the host lock."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .._core.status import Pause, describe_pauses
from .._crontab.pauses import clean_reason, new_pause, render_pauses
from .._crontab.table import Change, Row, Table, cron_file_place, rows_in
from .._host import users
from .._host.crontab_writer import why_unwritable, write_all
from .._host.crontabs import Crontabs
from .._host.lock import host_lock, scratch_folder
from .._plan.problems import describe, listed
from .._refusal import Problem, Refusal, shown
from .choice import Choice


@dataclass(frozen=True)
class Outcome:
    rows: list[Row]  # All that were chosen, as they were found.
    pauses: dict[Row, Sequence[Pause]]  # What each has now.
    tables: list[Table]  # All the host's, as they were found.
    changes: list[Change]
    warnings: list[str]
    out_of_reach: list[Problem]  # For each job whose table cannot be written. The others are changed all the same.


def pause(
    choice: Choice, reason: str | None = None, cron_files: Iterable[str] = (), check_mode: bool = False
) -> Outcome:
    """A job that has a pause with that reason keeps it as it is. A disabled job is left alone."""
    added = new_pause("" if reason is None else clean_reason(reason), time.time())

    def with_pause(row: Row) -> Sequence[Pause]:
        if row.is_disabled or any(earlier.is_for(added.reason) for earlier in row.pauses):
            return row.pauses
        return (*row.pauses, added)

    outcome = _set_pauses(choice, with_pause, cron_files, check_mode)
    if choice.all:
        outcome.warnings.extend(_beyond_reach(outcome.tables, choice.user))
    return outcome


def resume(
    choice: Choice, reason: str | None = None, cron_files: Iterable[str] = (), check_mode: bool = False
) -> Outcome:
    """Lifts the pauses with that reason, or with no `reason` all of them."""
    lifted = None if reason is None else clean_reason(reason)

    def others(row: Row) -> Sequence[Pause]:
        return tuple(each for each in row.pauses if lifted is not None and not each.is_for(lifted))

    outcome = _set_pauses(choice, others, cron_files, check_mode)
    for row, pauses in outcome.pauses.items():
        if pauses:
            outcome.warnings.append(f"job {shown(row.name)} stays {describe_pauses(pauses, time.time())}")
    return outcome


def tables_left_out(crontabs: Crontabs) -> list[str]:
    """Warnings. Anyone but root knows that they act only on their own jobs."""
    unreadable = crontabs.unreadable if users.is_root() else []
    return [f"a table that may have the job was left out: {why}" for why in unreadable]


def _set_pauses(
    choice: Choice, pauses_of: Callable[[Row], Sequence[Pause]], cron_files: Iterable[str], check_mode: bool
) -> Outcome:
    crontabs = Crontabs()
    places = [cron_file_place(name) for name in cron_files]
    with host_lock(check_mode, scratch_folder(places)):
        tables = crontabs.read_all(places)
        rows = choice.among(rows_in(tables))
        pauses = {row: pauses_of(row) for row in rows}
        edits: dict[Table, dict[int, list[str]]] = {}
        out_of_reach = []
        for row in [row for row in rows if pauses[row] != row.pauses]:
            failure = why_unwritable(crontabs, row.table)
            if failure:
                out_of_reach.append(failure.about(f"{describe(row)} stays as it is"))
                pauses[row] = row.pauses
            else:
                line = render_pauses(pauses[row]) + row.text[len(render_pauses(row.pauses)) :]
                edits.setdefault(row.table, {})[row.index] = [line]
        changes = [Change(table, table.edited(lines)) for table, lines in edits.items()]
        for change in changes:
            _check_cron_can_skip(change)
        if not check_mode:
            write_all(crontabs, changes)
    return Outcome(rows, pauses, tables, changes, tables_left_out(crontabs), out_of_reach)


def _check_cron_can_skip(change: Change) -> None:
    table = change.after
    limit = table.dialect.longest_comment
    if limit and table.longest_comment > max(limit, change.before.longest_comment):
        raise Refusal(
            f"nothing was paused, as {table.label} would have {table.longest_comment} bytes of comments in a row, and "
            f"{table.dialect.name} cannot skip over {limit}: spread its jobs over several cron_file, or put a "
            "variable such as PART=2 between them"
        )


def _beyond_reach(tables: Sequence[Table], user: str | None) -> list[str]:
    """Lines that look like jobs of ours, so that whoever pauses all would expect them to stop too."""
    guarded = [row for row in rows_in(tables) if row.is_enabled and row.locks and user in (None, row.user)]
    hand_written = [row for row in guarded if not row.entry]
    if not hand_written:
        return []
    return [f"a guard that was written by hand is neither paused nor waited for, until adopted: {listed(hand_written)}"]
