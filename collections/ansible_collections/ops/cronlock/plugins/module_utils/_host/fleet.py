"""What Redis knows of fleet jobs: the answer of `cronlock --status --json`, as types."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._core.holders import KeyStatus
from .._crontab.table import Row
from .._refusal import Problem
from . import launchers, users
from .caller import Caller, by_caller, is_fleet_job


@dataclass(frozen=True)
class RedisAnswer:
    redis: str  # Which Redis was asked. Empty if not even that is known.
    status: KeyStatus | Problem


def ask_redis(rows: Iterable[Row]) -> dict[Row, RedisAnswer]:
    """An answer for each fleet job among `rows`, at the cost of one run of cronlock for each caller."""
    answers = {}
    for caller, group in by_caller(filter(is_fleet_job, rows)).items():
        by_key = _ask_about(caller, {row.locks[0].key for row in group})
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
