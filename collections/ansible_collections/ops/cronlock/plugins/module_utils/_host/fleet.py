"""Asks the installed cronlock about Redis. It runs as the job's user, with the job's variables, as under cron."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._crontab.entry import CRONLOCK
from .._crontab.table import Row
from .._guard.base import printable
from . import launchers, users
from .records import program_of


class Caller(NamedTuple):
    """All that decides how a guard behaves for a line."""

    program: str
    user: str
    variables: tuple[tuple[str, str], ...]

    def ask(self, *flags: str) -> tuple[str, str]:
        """The guard's output, or else why there is none."""
        code, output, errors = users.run([self.program, *flags], user=self.user, variables=dict(self.variables))
        last_line = printable((errors.splitlines() or [f"{self.program} exits {code}"])[-1])[:500]
        return ("", last_line) if code else (output, "")

    def ask_json(self, *flags: str) -> tuple[dict[str, Any], str]:
        output, failure = self.ask("--json", *flags)
        try:
            # What a config file prints comes before the answer.
            return ({}, failure) if failure else (dict(json.loads(output.splitlines()[-1])), "")
        except (ValueError, TypeError, IndexError):
            return {}, f"{self.program} gave no answer: does its config file exit?"


def caller_of(row: Row) -> Caller:
    if row.entry:
        inline = list(row.entry.settings)
    else:
        inline = [word.value.partition("=")[::2] for call in row.calls[:1] for word in call.assignments]
    variables = {**row.environment, **dict(inline)} if row.locks and row.locks[0].guard == CRONLOCK else {}
    return Caller(program_of(row), row.user, tuple(item for item in variables.items() if item[0] != "CRONLOCK_KEY"))


def by_caller(rows: Iterable[Row]) -> dict[Caller, list[Row]]:
    groups: dict[Caller, list[Row]] = defaultdict(list)
    for row in rows:
        groups[caller_of(row)].append(row)
    return groups


def statuses(rows: Iterable[Row]) -> dict[Row, dict[str, Any]]:
    """For each fleet job: `redis`, and either its lock's state or an `error`."""
    found: dict[Row, dict[str, Any]] = {}
    for caller, group in by_caller(row for row in rows if row.locks and row.locks[0].guard == CRONLOCK).items():
        if launchers.is_ours(caller.program) and users.can_act_as(caller.user):
            answer, failure = caller.ask_json("--status", "--", *{row.locks[0].id for row in group})
        else:
            answer, failure = {}, f"{caller.program} is not ours, or cannot be run as {caller.user} from here"
        locks = {lock["key"]: lock for lock in answer.get("locks", ())}
        for row in group:
            error = failure or answer.get("error", "")
            found[row] = {"redis": answer.get("redis", ""), "error": error, **locks.get(row.locks[0].id, {})}
    return found
