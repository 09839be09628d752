"""Runs an installed guard as cron would for a line: as the job's user, and with the job's variables."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .._core.job import CRONLOCK, SOLO
from .._core.text import printable
from .._crontab.table import Row
from .._refusal import Problem
from . import launchers, users
from .records import program_of

if TYPE_CHECKING:
    from .._core.job import Variables

_LONGEST_REASON = 500


@dataclass(frozen=True)
class LockTrial:
    """What came of taking, renewing and releasing a lock in Redis."""

    failure: Problem | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Caller:
    """All that decides how a guard behaves for a line."""

    program: str
    user: str
    variables: Variables

    def why_guard_fails(self, must_name_redis: bool) -> Problem | None:
        if not launchers.is_ours(self.program):
            state = "is not the collection's guard" if os.path.exists(self.program) else "is missing"
            return Problem(f"{self.program} {state}", "run the task or role that made the entry again")
        if not users.can_act_as(self.user) or self in _proved():
            return None
        if os.path.basename(self.program) == SOLO:
            version = self._ask("-version")
            if isinstance(version, Problem):
                return Problem(f"{self.user} cannot run the guard: {version}")
            return self._noted(None)
        settings = self.ask_json("--settings")
        if isinstance(settings, Problem):
            return settings
        unnamed = self._noted(_why_unnamed(settings))
        return unnamed if must_name_redis else None

    def try_lock(self) -> LockTrial:
        answer = self.ask_json("--check")
        if isinstance(answer, Problem):
            return LockTrial(answer)
        return LockTrial(self._noted(_why_unnamed(answer)), tuple(answer.get("warnings", ())))

    def ask_json(self, *flags: str) -> dict[str, Any] | Problem:
        output = self._ask("--json", *flags)
        if isinstance(output, Problem):
            return output
        try:
            # What a config file prints comes before the answer.
            return dict(json.loads(output.splitlines()[-1]))
        except (ValueError, TypeError, IndexError):
            return Problem(f"{self.program} gave no answer", "does its config file exit?")

    def _noted(self, failure: Problem | None) -> Problem | None:
        if failure is None:
            _proved().add(self)
        return failure

    def _ask(self, *flags: str) -> str | Problem:
        done = users.run([self.program, *flags], user=self.user, variables=dict(self.variables))
        if done.succeeded:
            return done.stdout
        reason = done.last_error or f"{self.program} exits {done.exit_code}"
        return Problem(printable(reason)[:_LONGEST_REASON])


@lru_cache(maxsize=None)
def _proved() -> set[Caller]:
    """Those whose guard has worked in this task. Verification need not start it again."""
    return set()


def caller_of(row: Row) -> Caller:
    variables: dict[str, str] = {}
    if is_fleet_job(row):
        variables.update(row.environment)
        variables.update(_variables_on_line(row))
        variables.pop("CRONLOCK_KEY", None)  # Lines that differ only in their key share one caller.
    return Caller(program_of(row), row.user, tuple(variables.items()))


def by_caller(rows: Iterable[Row]) -> dict[Caller, list[Row]]:
    groups: dict[Caller, list[Row]] = defaultdict(list)
    for row in rows:
        groups[caller_of(row)].append(row)
    return groups


def is_fleet_job(row: Row) -> bool:
    return bool(row.locks) and row.locks[0].guard == CRONLOCK


def needs_named_redis(row: Row) -> bool:
    """A line that called the original cronlock keeps its habit of falling back on localhost."""
    return row.entry is not None and not row.entry.is_hand_written


def _variables_on_line(row: Row) -> Variables:
    if row.entry:
        return row.entry.settings
    return row.calls[0].settings


def _why_unnamed(answer: dict[str, Any]) -> Problem | None:
    """With no Redis named, each host would lock in its own."""
    reason = answer.get("unnamed")
    return Problem(reason) if reason else None
