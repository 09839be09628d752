"""Asks an installed guard, as cron would start it: whether it works, and what Redis knows of its jobs."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..._crontab.calls import Call
from ..._crontab.table import Row
from ..._model.errors import EXIT_CODES
from ..._model.holders import LEDGER_DEPTH, KeyStatus
from ..._model.job import CRONLOCK, SOLO
from ..._model.problems import Problem, Refusal
from ..._model.text import printable
from ..._store.settings import CONFIG_NAME, SYSTEM_CONFIG
from .. import users
from ..install import launchers
from ..install.records import program_of

if TYPE_CHECKING:
    from ..._model.job import Variables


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

    def ask_json(self, *flags: str, stdin: str = "") -> dict[str, Any] | Problem:
        output = self._ask("--json", *flags, stdin=stdin)
        if isinstance(output, Problem):
            return output
        try:
            # What a config file prints comes before the answer.
            return dict(json.loads(output.splitlines()[-1]))
        except (ValueError, TypeError, IndexError):
            return Problem(f"{self.program} gave no answer", "does its config file exit?")

    def reset(self, key: str) -> Problem | None:
        """Have Redis end the lease on that key."""
        done = users.run([self.program, "--reset", f"--key={key}"], user=self.user, variables=dict(self.variables))
        is_done = done.exit_code == EXIT_CODES[CRONLOCK].not_run
        return None if is_done else Problem(printable(done.last_error)[:_LONGEST_REASON])

    def _noted(self, failure: Problem | None) -> Problem | None:
        if failure is None:
            _proved().add(self)
        return failure

    def _ask(self, *flags: str, stdin: str = "") -> str | Problem:
        done = users.run([self.program, *flags], stdin, user=self.user, variables=dict(self.variables))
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
    return row.managed_job is not None and not row.managed_job.is_hand_written


def _variables_on_line(row: Row) -> Variables:
    if row.managed_job:
        return row.managed_job.settings
    return row.calls[0].settings


def _why_unnamed(answer: dict[str, Any]) -> Problem | None:
    """With no Redis named, each host would lock in its own."""
    reason = answer.get("unnamed")
    return Problem(reason) if reason else None


@dataclass(frozen=True)
class RedisAnswer:
    redis: str  # Which Redis was asked. Empty if not even that is known.
    status: KeyStatus | Problem


def ask_redis(rows: Iterable[Row], depth: int) -> dict[Row, RedisAnswer]:
    """An answer for each fleet job among `rows`, at the cost of one run of cronlock for each caller."""
    answers = {}
    for caller, group in by_caller(filter(is_fleet_job, rows)).items():
        asker = replace(caller, variables=(*caller.variables, (LEDGER_DEPTH, str(depth))))
        by_key = _ask_about(asker, {row.locks[0].key for row in group})
        for row in group:
            answers[row] = by_key[row.locks[0].key]
    return answers


def parse_answers(printed: dict[str, Any], keys: set[str]) -> dict[str, RedisAnswer]:
    """An answer for each of `keys`. One that is missing or malformed is a failure, and never a free lock."""
    redis = str(printed.get("redis", ""))
    if printed.get("error"):
        return dict.fromkeys(keys, RedisAnswer(redis, Problem(str(printed["error"]))))
    unreadable = Problem("cronlock's answer about this key cannot be read", "is it newer than this collection?")
    answers = dict.fromkeys(keys, RedisAnswer(redis, unreadable))
    locks = printed.get("locks")
    if not isinstance(locks, list):
        return answers
    for lock in locks:
        try:
            answers[lock["key"]] = RedisAnswer(redis, KeyStatus.from_dict(lock))
        except (KeyError, TypeError, ValueError):
            continue  # Its key keeps the failure.
    return answers


def _ask_about(caller: Caller, keys: set[str]) -> dict[str, RedisAnswer]:
    if launchers.is_ours(caller.program) and users.can_act_as(caller.user):
        printed = caller.ask_json("--status", "--", *keys)
    else:
        printed = Problem(f"{caller.program} is not ours, or cannot be run as {caller.user} from here")
    if isinstance(printed, Problem):
        return dict.fromkeys(keys, RedisAnswer("", printed))
    return parse_answers(printed, keys)


def config_of(row: Row, call: Call, bin_dir: str) -> str:
    """The text of the line's config file. Refuses if a guard in `bin_dir` would then take another lock."""
    path = dict(caller_of(row).variables).get("CRONLOCK_CONFIG")
    if not path:
        path = _config_for_programs_in(bin_dir)
        program = os.path.realpath(_program(row, call, bin_dir))
        theirs = _config_for_programs_in(os.path.dirname(program))
        if os.path.realpath(theirs) != os.path.realpath(path):
            raise Refusal(
                f"its cronlock reads {theirs or 'no config'}, and ours would not: keep one, in {SYSTEM_CONFIG}"
            )
    # The user names the file, so it is read with their rights and not with root's.
    text = users.run(["head", "-c", "65536", "--", path], user=row.user).stdout if path else ""
    if re.search(r"^[^#\n]*CRONLOCK_KEY=", text, re.M):
        raise Refusal(f"{path} sets its key: set CRONLOCK_KEY on the line instead")
    return text


def config_path_of(row: Row) -> str:
    """Return the config file that the line's guard reads. It is empty if there is none."""
    named = dict(caller_of(row).variables).get("CRONLOCK_CONFIG")
    return named or _config_for_programs_in(os.path.dirname(os.path.realpath(program_of(row))))


def _config_for_programs_in(folder: str) -> str:
    """Empty if there is none."""
    candidates = (os.path.join(folder, CONFIG_NAME), SYSTEM_CONFIG)
    return next(filter(os.path.exists, candidates), "")


def _program(row: Row, call: Call, bin_dir: str) -> str:
    account = users.account(row.user)
    home = row.environment.get("HOME", account.pw_dir if account else "/")
    word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda match: home, call.program.value)
    if "/" not in word:
        return shutil.which(word, path=row.environment.get("PATH", users.CRON_PATH)) or os.path.join(bin_dir, word)
    if not word.startswith("/") or re.search(r"[$`*?\0]", word):
        raise Refusal(f"only a shell can tell where {call.program.value} and its config are: write its full path")
    return word
