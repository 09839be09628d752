"""What Redis knows of fleet jobs: the answer of `cronlock --status --json`, as types."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._core import history
from .._core.journal import PHASES, RUNNING
from .._core.states import Holding
from .._crontab.table import Row
from .._refusal import Failure
from . import launchers, users
from .caller import Caller, by_caller, is_fleet_job

if TYPE_CHECKING:
    from .._core.journal import Phase

_ORIGINAL = "original"
_STATES_WITHOUT_HOLDER = ("free", "grace", _ORIGINAL)


@dataclass(frozen=True)
class LeaseHolder:
    pid: int
    host: str
    command: str
    age: float
    name: str
    phase: Phase
    attempt: int
    silent_for: float | None  # Since it last renewed its lease. The guards of 1.0.0 do not tell.
    expires_in: float

    def as_holding(self, who: str) -> Holding:
        return Holding(
            who=who, phase=self.phase, attempt=self.attempt, silent_for=self.silent_for, expires_in=self.expires_in
        )

    def as_run(self, now: float) -> history.Run:
        """Its record, were it to end now."""
        started = now - self.age
        return history.Run(outcome=history.RAN, exit_code=0, started=started, ended=now, host=self.host, job=self.name)


@dataclass(frozen=True)
class VanishedRun:
    """Its lease ran out, and nobody has come since."""

    name: str
    host: str
    started: float


@dataclass(frozen=True)
class KeyStatus:
    holder: LeaseHolder | None
    is_held_by_original: bool  # The original cronlock does not say who it is.
    skips: int
    last_tick: float | None
    history_text: str  # Of the whole fleet.
    last_success_text: str  # It outlives the history.
    server: str  # Redis's replication id, which tells two servers of one name apart.
    vanished: VanishedRun | None
    ticks: tuple[int, ...]  # The newest that are claimed.
    proof_since: float | None

    def runs(self, parse: history.Parser = history.parse) -> list[history.Run]:
        """Oldest first."""
        runs = parse(self.history_text)
        return runs if history.latest(runs, (history.RAN,)) else parse(self.last_success_text) + runs

    def names_no_job_but(self, name: str) -> bool:
        return self.history_text.count("\tjob=") == self.history_text.count(f"\tjob={name}\n")


@dataclass(frozen=True)
class RedisAnswer:
    redis: str  # Which Redis was asked. Empty if not even that is known.
    status: KeyStatus | Failure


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
        return dict.fromkeys(keys, RedisAnswer(redis, Failure(str(printed["error"]))))
    unreadable = Failure("cronlock's answer about this key cannot be read: is it newer than this collection?")
    answers = dict.fromkeys(keys, RedisAnswer(redis, unreadable))
    locks = printed.get("locks")
    if not isinstance(locks, list):
        return answers
    for lock in locks:
        try:
            answers[lock["key"]] = RedisAnswer(redis, _key_status(lock))
        except (KeyError, TypeError, ValueError):
            continue  # Its key keeps the failure.
    return answers


def _ask_about(caller: Caller, keys: set[str]) -> dict[str, RedisAnswer]:
    if launchers.is_ours(caller.program) and users.can_act_as(caller.user):
        printed = caller.ask_json("--status", "--", *keys)
    else:
        printed = Failure(f"{caller.program} is not ours, or cannot be run as {caller.user} from here")
    if isinstance(printed, Failure):
        return dict.fromkeys(keys, RedisAnswer("", printed))
    return parse_answers(printed, keys)


def _key_status(lock: dict[str, Any]) -> KeyStatus:
    holder = _lease_holder(lock["holder"]) if lock["holder"] else None
    if holder is None and lock["state"] not in _STATES_WITHOUT_HOLDER:
        raise ValueError(lock["state"])
    return KeyStatus(
        holder=holder,
        is_held_by_original=lock["state"] == _ORIGINAL,
        skips=int(lock["skips"]),
        last_tick=float(lock["last_tick"]) if lock["last_tick"] else None,
        history_text=str(lock["history"]),
        last_success_text=str(lock["success"]),
        server=str(lock["server"]),
        # The guards of 1.0.0 tell none of these.
        vanished=_vanished_run(lock["vanished"]) if lock.get("vanished") else None,
        ticks=tuple(int(tick) for tick in lock.get("ticks") or [lock["last_tick"]] if tick),
        proof_since=float(lock["proof_since"]) if lock.get("proof_since") else None,
    )


def _lease_holder(held: dict[str, Any]) -> LeaseHolder:
    silent_for = held.get("silent_for")
    return LeaseHolder(
        pid=int(held["pid"]),
        host=str(held["host"]),
        command=str(held["command"]),
        age=float(held["age"]),
        name=str(held.get("name", "")),
        phase=PHASES.get(held.get("phase", ""), RUNNING),
        attempt=int(held.get("attempt") or 1),
        silent_for=None if silent_for is None else float(silent_for),
        expires_in=float(held.get("expires_in", 0)),
    )


def _vanished_run(run: dict[str, Any]) -> VanishedRun:
    return VanishedRun(str(run["name"]), str(run["host"]), float(run["started"]))
