"""The steps between a plan and the host: guards first, proof that they work, and only then the entries."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._crontab.entry import CRONLOCK
from .._crontab.faults import faults_of, why_dropped
from .._crontab.table import Change, Row
from .._host import files, fleet, records, users
from .._host.crontabs import Crontabs
from .._host.install import Installer
from .._host.launchers import Layout
from .._host.observations import why_guard_fails
from .._plan.options import Host
from .._refusal import Refusal, shown


def describe_host(crontabs: Crontabs, layout: Layout) -> Host:
    name, user = os.uname().nodename, users.current_user()
    return Host(name, crontabs.dialect, user, users.is_root(), layout.bin_dir, users.user_exists)


class Preparation:
    """Makes a host ready for `rows`. In check mode it only looks, and what a role would supply is a warning."""

    def __init__(self, crontabs: Crontabs, layout: Layout, check_mode: bool) -> None:
        self._crontabs, self._layout, self._check_mode = crontabs, layout, check_mode
        self.changed = False
        self.warnings: list[str] = []

    def prepare(self, changes: Sequence[Change], rows: Sequence[Row], check_lock: bool = False) -> None:
        for change in changes:
            self._require(self._crontabs.why_unwritable(change.after), f"cannot change {change.after.label}")
        for folder in {row.entry.metrics_dir for row in rows if row.entry and row.entry.metrics_dir}:
            files.require_trusted(folder, "metrics_dir")
        if not rows:
            return
        outdated = self._install(rows)
        if not (self._check_mode and outdated):
            self._try_guards([row for row in rows if not row.off], check_lock)
        places = records.missing_places(self._layout, rows)
        failures = [] if self._check_mode else records.make_places(places)
        self.changed = bool(outdated) or len(places) > len(failures)
        self.warnings += failures
        for table in {row.table.path: row.table for row in rows}.values():
            dropped = why_dropped(table, list(faults_of(table, users.user_exists)))
            if dropped:
                self.warnings.append(f"no job in {table.label} will run: {dropped}")

    def _install(self, rows: Sequence[Row]) -> list[str]:
        installer = Installer(self._layout)
        guards = {row.locks[0].guard: row for row in reversed(rows)}
        if CRONLOCK in guards and not installer.has_redis_py():
            self._require(installer.redis_py_advice(), f"job {shown(guards.pop(CRONLOCK).name)}")
        outdated = installer.outdated(guards)
        if outdated and not self._check_mode:
            installer.install(outdated)
        return outdated

    def _try_guards(self, rows: Sequence[Row], check_lock: bool) -> None:
        for caller, group in fleet.by_caller(rows).items():
            is_new = any(row.entry and not row.entry.was for row in group)
            takes_lock = check_lock and group[0].locks[0].guard == CRONLOCK and not self._check_mode
            if takes_lock and users.can_act_as(caller.user):
                answer, failure = caller.ask_json("--check")
                self._require(answer.get("unnamed") or failure, f"job {shown(group[0].name)}, as {caller.user}")
                self.warnings += answer.get("warnings", ())
            else:
                self._require(why_guard_fails(caller, needs_named_redis=is_new), f"job {shown(group[0].name)}")

    def _require(self, failure: str, subject: str) -> None:
        if failure and not self._check_mode:
            raise Refusal(f"{subject}: {failure}")
        if failure:
            self.warnings.append(f"{subject}: {failure}")
