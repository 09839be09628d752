"""The steps between a plan and the host: guards first, proof that they work, and only then the entries."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .._core.job import CRONLOCK
from .._crontab.table import Change, Row
from .._host import journals, records, timezones, users
from .._host.caller import by_caller, is_fleet_job, needs_named_redis
from .._host.crontab_writer import why_unwritable
from .._host.crontabs import Crontabs
from .._host.install import Installer
from .._plan.request import Host
from .._refusal import Problem, Refusal, shown
from .._store.layout import Layout
from .runnable import why_ignored


def describe_host(crontabs: Crontabs, layout: Layout) -> Host:
    return Host(
        os.uname().nodename,
        crontabs.dialect,
        users.current_user(),
        users.is_root(),
        layout.bin_dir,
        timezones.zone_names,
    )


class Preparation:
    """Makes a host ready for `rows`. In check mode it only looks, and what a role would supply is a warning."""

    def __init__(self, crontabs: Crontabs, layout: Layout, check_mode: bool) -> None:
        self._crontabs = crontabs
        self._layout = layout
        self._check_mode = check_mode
        self.changed = False
        self.warnings: list[str] = []

    def prepare(self, changes: Sequence[Change], rows: Sequence[Row], check_lock: bool = False) -> None:
        for change in changes:
            self._require(why_unwritable(self._crontabs, change.after), f"cannot change {change.after.label}")
        records.require_safe_metrics_folders(rows)
        if not rows:
            return
        outdated = self._install(rows)
        if not (self._check_mode and outdated):
            self._try_guards([row for row in rows if row.is_enabled], check_lock)
        places = records.missing_places(self._layout, rows)
        failures = [] if self._check_mode else records.make_places(places)
        self.changed = bool(outdated) or len(places) > len(failures)
        self.warnings += failures + records.metrics_out_of_reach(rows)
        for table in {row.table.path: row.table for row in rows}.values():
            dropped = why_ignored(table)
            if dropped:
                self.warnings.append(f"no job in {table.label} will run: {dropped}")

    @contextmanager
    def replacing(self, before: Sequence[Row], after: Sequence[Row]) -> Iterator[None]:
        """Goes around the writing of the crontabs, and keeps the jobs' records in step with their lines."""
        changes = journals.needed_changes(before, after)
        self.changed = self.changed or bool(changes)
        if self._check_mode:
            yield
            return
        with journals.changed_around(changes, self.warnings):
            yield
        self.warnings += records.forget_metrics(before, after)
        old_lines = {row.text for row in before}
        begun = {change.job for change in changes}
        self.warnings += records.rewrite_metrics(row for row in after if row.text not in old_lines or row.job in begun)
        self._begin_proofs(after)

    def _begin_proofs(self, rows: Sequence[Row]) -> None:
        """Else a job whose very first tick finds the fleet down would have no proof to catch it up by."""
        catching_up = [row for row in rows if is_fleet_job(row) and row.entry and row.entry.catch_up]
        for caller, group in by_caller(row for row in catching_up if row.is_enabled or row.is_paused).items():
            if not users.can_act_as(caller.user):
                continue
            answer = caller.ask_json("--prepare", "--", *(row.locks[0].key for row in group))
            if isinstance(answer, Problem):
                self.warnings.append(
                    f"job {shown(group[0].name)} may be unable to catch up until it has run once, as Redis could not "
                    f"be told of it ({answer}): apply it again when Redis answers"
                )
            else:
                self.warnings += answer.get("warnings", ())

    def _install(self, rows: Sequence[Row]) -> list[str]:
        installer = Installer(self._layout)
        first_row_by_guard = {row.locks[0].guard: row for row in reversed(rows)}
        if CRONLOCK in first_row_by_guard and installer.why_no_redis_py():
            self._require(installer.why_no_redis_py(), f"job {shown(first_row_by_guard[CRONLOCK].name)}")
            del first_row_by_guard[CRONLOCK]
        outdated = installer.outdated(first_row_by_guard)
        self.warnings += installer.warnings()
        if outdated:
            self._require(installer.why_unwritable(), f"job {shown(rows[0].name)}")
        if outdated and not self._check_mode:
            installer.install(outdated)
        return outdated

    def _try_guards(self, rows: Sequence[Row], check_lock: bool) -> None:
        for caller, group in by_caller(rows).items():
            subject = f"job {shown(group[0].name)}"
            takes_lock = check_lock and is_fleet_job(group[0]) and not self._check_mode
            if takes_lock and users.can_act_as(caller.user):
                trial = caller.try_lock()
                self._require(trial.failure, f"{subject}, as {caller.user}")
                self.warnings += trial.warnings
            else:
                must_name_redis = any(needs_named_redis(row) for row in group)
                self._require(caller.why_guard_fails(must_name_redis), subject)

    def _require(self, failure: Problem | None, subject: str) -> None:
        if failure is None:
            return
        if not self._check_mode:
            raise Refusal(f"{subject}: {failure}")
        self.warnings.append(f"{subject}: {failure}")
