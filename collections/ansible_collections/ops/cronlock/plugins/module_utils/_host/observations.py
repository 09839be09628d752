"""Looks at the host on verification's behalf."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .._crontab.entry import CRONLOCK, SOLO
from .._crontab.secrets import redacted
from .._crontab.table import Row
from .._guard import history
from .._guard.base import duration
from . import fleet, launchers, network, records, users
from .activity import Activity


class HostObservations:
    def __init__(self, rows: Sequence[Row], activity: Activity) -> None:
        self.ephemeral = network.ephemeral_ports()
        self._rows, self._activity = rows, activity
        self._failures: dict[fleet.Caller, str] = {}

    def why_guard_fails(self, row: Row) -> str:
        if row.entry is None:
            return _why_not_found(row)
        caller = fleet.caller_of(row)
        if caller not in self._failures:
            self._failures[caller] = why_guard_fails(caller, needs_named_redis=not row.entry.was)
        return self._failures[caller]

    def stranger_on_port(self, row: Row, port: int) -> str:
        # A run that ends between two looks into /proc seems to be a stranger, but not twice.
        return _stranger(self._activity, row, port) and _stranger(Activity(), row, port)

    def why_stuck(self, row: Row) -> str:
        if not row.locks:
            return ""
        if row.locks[0].guard == CRONLOCK:
            status = self._statuses.get(row, {})
            held = status.get("holder")
            skips = status.get("skips", 0) if held else 0
            holder = held and f"pid {held['pid']} on {held['host']}, running for {duration(held['age'])}"
        elif self._activity.is_listened_on(row.user, int(row.locks[0].id)):
            skips = history.skips_in_a_row(records.local_history(row))
            holder = redacted(self._activity.holder_of(row.user, int(row.locks[0].id)).describe())
        else:
            return ""
        return f"{skips} runs in a row were skipped, and it is held by {holder}" if row.is_stuck_after(skips) else ""

    @cached_property
    def _statuses(self) -> dict[Row, dict[str, Any]]:
        """A stuck fleet job is reported by the host that it is stuck on, so an idle host need not ask Redis."""
        return fleet.statuses(
            row for row in self._rows if row.locks and self._activity.launches_of(row.user, row.locks[0])
        )


def why_guard_fails(caller: fleet.Caller, needs_named_redis: bool) -> str:
    if not launchers.is_ours(caller.program):
        state = "is not the collection's guard" if os.path.exists(caller.program) else "is missing"
        return f"{caller.program} {state}: run the task or role that made the entry again"
    if not users.can_act_as(caller.user):
        return ""
    if os.path.basename(caller.program) == SOLO:
        failure = caller.ask("-version")[1]
        return failure and f"{caller.user} cannot run the guard: {failure}"
    answer, failure = caller.ask_json("--settings")
    return failure or (answer.get("unnamed", "") if needs_named_redis else "")


def _why_not_found(row: Row) -> str:
    for call in row.calls[:1]:
        path = row.environment.get("PATH") or f"{users.CRON_PATH}:/usr/local/bin:/usr/sbin:/sbin"
        program = call.program.value
        is_knowable = call.program.is_literal() and (program.startswith("/") or "/" not in program)
        if is_knowable and call.program.start == 0 and not shutil.which(program, path=path):
            return f"{program} is missing: install it, or correct the line"
    return ""


def _stranger(activity: Activity, row: Row, port: int) -> str:
    if not activity.is_listened_on(row.user, port):
        return ""
    holder = activity.holder_of(row.user, port)
    if not holder.members and not users.is_root() and users.uid_of(row.user) != os.geteuid():
        return ""  # Another user's run looks like this too.
    is_own = holder.is_run_of(row.holder_name if row.locks[0].id == str(port) else "")
    return "" if is_own else redacted(holder.describe())
