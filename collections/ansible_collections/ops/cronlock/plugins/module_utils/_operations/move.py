"""Lets a host change to another Redis only when no tick can run on both."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .._crontab.table import Row, describe
from .._host.inspect.fleet import caller_of, is_fleet_job
from .._host.install.fleet_store import Told, operators_event, tell_redis
from .._model.errors import GuardError
from .._model.pauses import MOVED, PAUSE, RESUME
from .._model.problems import Problem, Refusal, shown
from .._store.settings import Settings
from .inspect import facts_of_each
from .results import Result

GONE = "gone"
SAME_DATA = "same_data"
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?(CRONLOCK_\w+)=(.*)", re.M)
_PLACE = ("HOST", "PORT", "DB", "PREFIX", "USE_SENTINEL", "SENTINEL_HOST", "SENTINEL_PORT", "SENTINEL_MASTER")
_SAFE_WAY = (
    "run the playbook ops.cronlock.pause on all hosts with -e cronlock_all=true -e cronlock_wait=1h, move them, and "
    f"resume. If the old server is gone, or the new one holds its data, set cronlock_old_redis to {GONE} or {SAME_DATA}"
)


@dataclass(frozen=True)
class Move:
    old: str
    new: str
    rows: Sequence[Row]  # The jobs that it takes along.
    old_redis: str | None  # What the operator says of that.

    def diff(self, path: str) -> Result:
        return {
            "before_header": path,
            "before": f"Redis: {self.old}\n",
            "after_header": path,
            "after": f"Redis: {self.new}\n",
        }

    def why_unsafe(self) -> Problem | None:
        if self.old_redis:
            return None
        tables = list({row.table for row in self.rows})
        for row, facts in facts_of_each(self.rows, tables).items():
            if facts.why_unknown:
                return self._problem(row, f"may be running, as {facts.why_unknown}")
            if facts.holder:
                return self._problem(row, f"is running ({facts.holder})")
            if not any(pause.by for pause in facts.pauses):
                return self._problem(row, "is not paused for the fleet")
        return None

    @contextmanager
    def around(self, warnings: list[str]) -> Iterator[None]:
        """Goes around the writing of the config. A host that is left behind stays paused when the others resume."""
        entries = [row for row in self.rows if row.managed_job]
        if not self.old_redis:
            for row, why in tell_redis(entries, operators_event(PAUSE, MOVED)).failures.items():
                raise Refusal(self._problem(row, f"could not be marked as moved ({why})"))
        yield
        told = tell_redis(entries, operators_event(RESUME, MOVED), is_new_store=self.old_redis != SAME_DATA)
        warnings += _unheard(told)

    def _problem(self, row: Row, trouble: str) -> Problem:
        change = f"Redis would change from {self.old} to {self.new}"
        return Problem(f"{change}, and a tick could run on both, as {describe(row)} {trouble}", _SAFE_WAY)


def move_between(before: str, settings: Mapping[str, str], rows: Sequence[Row], old_redis: str | None) -> Move | None:
    """Return the move that a config with `settings` would make, in place of one with the text `before`."""
    old = _settings_in(before)
    old_place, new_place = _place(old), _place(settings)
    if not before or not _differ(old_place, new_place):
        return None
    moving = []
    for row in filter(is_fleet_job, rows):
        own = dict(caller_of(row).variables)
        is_moved = _differ(_place({**own, **old}), _place({**own, **settings}))
        if is_moved and not row.is_disabled:
            moving.append(row)
    return Move(_described(old_place), _described(new_place), moving, old_redis)


def _settings_in(config: str) -> dict[str, str]:
    settings = {}
    for name, text in _ASSIGNMENT.findall(config):
        with suppress(ValueError, IndexError):
            settings[name] = shlex.split(text, comments=True)[0]
    return settings


def _place(variables: Mapping[str, str]) -> Settings | None:
    """None if only a shell could tell."""
    try:
        return Settings({f"CRONLOCK_{name}": variables.get(f"CRONLOCK_{name}", "") for name in _PLACE})
    except GuardError:
        return None


def _differ(old: Settings | None, new: Settings | None) -> bool:
    """A list of sentinels or of a Cluster's nodes may change, as long as it keeps one of them."""
    if old is None or new is None:
        return True
    masters = [settings.master if settings.use_sentinel else None for settings in (old, new)]
    is_same_server = masters[0] == masters[1] and not set(old.addresses).isdisjoint(new.addresses)
    return not is_same_server or (old.db, old.prefix) != (new.db, new.prefix)


def _described(place: Settings | None) -> str:
    return place.describe_redis() if place else "one that a shell works out"


def _unheard(told: Told) -> list[str]:
    return [
        f"job {shown(row.name)}: the new Redis could not be told of it ({why}): when it answers, run the playbook "
        f"ops.cronlock.resume with -e 'cronlock_reason=\"{MOVED}\"'"
        for row, why in list(told.failures.items())[:1]
    ]
