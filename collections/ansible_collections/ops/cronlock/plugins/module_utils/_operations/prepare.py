"""The steps between a plan and the host: guards first, proof that they work, and only then the entries."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from .._crontab.faults import faults_of, why_dropped
from .._crontab.table import Change, Row, Table, is_system_file
from .._host import users
from .._host.cron import accounts, timezones
from .._host.cron.tables import Crontabs, why_unwritable
from .._host.cron.timezones import why_zone_fails
from .._host.inspect.fleet import by_caller, is_fleet_job, needs_named_redis
from .._host.install import fleet_store, journals, records
from .._host.install.installer import Installer
from .._model.job import CRONLOCK
from .._model.pauses import Pause, describe_pauses
from .._model.problems import Problem, Refusal, shown
from .._plan.apply.changes import Lineage
from .._plan.apply.request import HostFacts
from .._store.layout import Layout


def describe_host(crontabs: Crontabs, layout: Layout) -> HostFacts:
    return HostFacts(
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
    def replacing(
        self, before: Sequence[Row], after: Sequence[Row], lineages: Mapping[str, Lineage] | None = None
    ) -> Iterator[None]:
        """Goes around the writing of the crontabs, and keeps the jobs' records in step with their lines."""
        changes = journals.needed_changes(before, after, lineages)
        self.changed = self.changed or bool(changes)
        if self._check_mode:
            yield
            return
        with journals.changed_around(changes, self.warnings):
            yield
        self.warnings += records.forget_metrics(before, after)
        old_lines = {row.text for row in before}
        begun = {change.job for change in changes}
        self.warnings += records.rewrite_metrics(
            row for row in after if row.text not in old_lines or row.effective_job in begun
        )
        _note_halts(before, after, lineages or {})
        self._tell_redis(changes, after)

    def _tell_redis(self, changes: Sequence[journals.JournalChange], after: Sequence[Row]) -> None:
        """So that any host can tell a missed tick and catch it up, and a fleet pause outlasts a Redis that forgets."""
        succeeded = {change.earlier for change in changes if change.is_a_move and change.keeps_its_lock}
        changed = [change.row for change in changes if change.job.is_managed and change.row not in succeeded]
        catching_up = [row for row in after if row.managed_job and row.managed_job.late_window and not row.is_disabled]
        told = fleet_store.tell_redis(dict.fromkeys([*changed, *catching_up, *filter(records.fleet_pauses_of, after)]))
        # Any other job's first launch makes up for a Redis that does not answer now.
        unheard = [row for row in catching_up if row in told.failures and users.can_act_as(row.user)]
        self.warnings += (
            f"job {shown(row.name)} may be unable to catch up until it has run once, as Redis could not be told of it "
            f"({told.failures[row]}): apply it again when Redis answers"
            for row in unheard[:1]
        )
        self.warnings += (warning for row in catching_up for warning in told.warnings.get(row, ()))
        self.warnings += still_paused({row: records.fleet_pauses_of(row) for row in after if not row.is_paused})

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


def _note_halts(before: Sequence[Row], after: Sequence[Row], lineages: Mapping[str, Lineage]) -> None:
    staying = [row for row in after if not row.is_disabled]
    names = {row.name for row in staying}
    renamed = {earlier for name in names.intersection(lineages) for earlier in lineages[name].rows}
    for row in before:
        if not row.is_disabled and row.name not in names and row not in renamed:
            journals.note_halt(row, time.time())
    were_enabled = {row.name for row in before if row.is_enabled}
    for row in staying:
        if row.is_enabled and row.name not in were_enabled:
            journals.note_halt(row, 0)


def still_paused(pauses_of: Mapping[Row, Sequence[Pause]]) -> list[str]:
    """Return a warning for each job that has a pause."""
    return [
        f"job {shown(row.name)}: it stays {describe_pauses(pauses, time.time())}: resume it with the playbook "
        "ops.cronlock.resume"
        for row, pauses in pauses_of.items()
        if pauses
    ]


def require_runnable(rows: Sequence[Row], crontabs: Crontabs) -> None:
    for row in rows:
        failure = _why_cron_is_unfit(row.table, crontabs) or why_zone_fails(row)
        if failure:
            raise Refusal(f"job {shown(row.name)}: {failure}")


def users_refused(rows: Sequence[Row]) -> list[str]:
    """Only warnings, as a later task may put the account right."""
    failures = (accounts.why_cron_refuses(row) for row in rows if row.is_enabled)
    return [failure.message for failure in failures if failure]


def why_ignored(table: Table) -> Problem | None:
    """Why cron runs nothing in the table."""
    return why_dropped(table, list(faults_of(table, users.known_in([table]))))


def _why_cron_is_unfit(table: Table, crontabs: Crontabs) -> Problem | None:
    """Whichever cron the host has, an entry can go into a file that no cron reads."""
    if table.owner or is_system_file(table.path):
        return crontabs.program.why_unknown()
    return None
