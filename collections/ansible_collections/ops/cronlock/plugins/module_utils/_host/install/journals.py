"""Keeps each job's journal in step with its line: its schedules and pauses, and its records when their name changes."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ..._crontab.table import Row
from ..._model import history
from ..._model.job import Job
from ..._model.journal import NO_PROOF, Journal
from ..._model.pauses import Pause
from ..._model.problems import Refusal, shown
from ..._model.timeline import followed_by
from ..._plan.apply.changes import Lineage
from ..._store import record_files, zones
from .. import files, users
from ..activity import Activity
from . import records


@dataclass(frozen=True)
class JournalChange:
    row: Row  # The line as it will be, or as it was if it is gone.
    job: Job
    is_off: bool  # It is disabled or gone. Its claims and its open run stay.
    earlier: Row | None  # The line as it was. Its records may lie under another user or name.
    former_names: tuple[str, ...] = ()
    now: float = field(default_factory=time.time)

    @property
    def path(self) -> str:
        return records.files_of(self.row).journal.path

    @property
    def is_a_move(self) -> bool:
        return self.earlier is not None and records.files_of(self.earlier).journal.path != self.path

    @property
    def keeps_its_lock(self) -> bool:
        return self.earlier is not None and self.earlier.locks[0] == self.job.lock

    def is_needed(self) -> bool:
        found = records.journal_of(self.row)
        return self.is_a_move or (self.changed(found) != found if found else not self.is_off)

    def changed(self, journal: Journal) -> Journal:
        if self.earlier and self.is_a_move:
            journal = self._with_journal_of(self.earlier, journal)
        spans = records.spans_of(self.earlier, journal, self.now) if self.earlier and journal.spans else journal.spans
        spans = followed_by(spans, zones.span_of(self.job, self.now, self.is_off))
        forgotten = int(self.now) if journal.forgotten == NO_PROOF else journal.forgotten
        return journal.replace(spans=spans, forgotten=forgotten).with_former_names(self.former_names, self.job.name)

    def write(self, durably: bool) -> None:
        is_new = make_own(self.row.user, self.path)
        if self.earlier and self.is_a_move:
            _copy_runs(self.earlier, self.row)
        records.files_of(self.row).journal.update(self.changed, durably)
        if is_new and durably:
            _sync_folder(os.path.dirname(self.path))

    def _with_journal_of(self, earlier: Row, own: Journal) -> Journal:
        journal = records.journal_of(earlier) or Journal()
        if earlier.locks[0].guard != self.job.guard:  # A fleet job's journal also has the ticks of other hosts.
            journal = journal.replace(run=None, first_start=0, forgotten=int(self.now))
        run = journal.run
        if run and Activity().is_listened_on(earlier.user, earlier.locks[0].port):
            # It is still going, and will close itself in the journal that it knows.
            tick = run.tick or zones.timeline_of(journal.spans).latest(run.started)
            journal = (journal.with_tick(tick) if tick and run.tick != history.NO_TICK else journal).replace(run=None)
        for tick in own.ticks:
            journal = journal.with_tick(tick)
        former_id = records.files_of(earlier).id
        # Unless the new line has begun it, an open run there is from a time when the job had that place before.
        run = own.run if own.run and own.run.started >= self.now else journal.run
        return journal.replace(run=run, unrecorded=(), former_id=former_id, moved_at=self.now)


def needed_changes(
    before: Sequence[Row], after: Sequence[Row], lineages: Mapping[str, Lineage] | None = None
) -> list[JournalChange]:
    """For when the lines `before` give way to the lines `after`. Those of jobs that are gone come last."""
    rows_before = _by_journal(before)
    rows_after = _by_journal(after)
    changes = []
    for path, rows in rows_after.items():
        # The adopted lines of one command share a journal, which follows the first that cron starts.
        row = next((row for row in rows if not row.is_disabled), rows[0])
        lineage = (lineages or {}).get(row.name, Lineage())
        earlier = rows_before.get(path) or [each for each in lineage.rows if is_ours_to_write(each)]
        changes.append(_change(row, row.is_disabled, earlier[0] if earlier else None, lineage.former_names))
    changes += (_change(rows[0], True, rows[0]) for path, rows in rows_before.items() if path not in rows_after)
    return [change for change in changes if change.is_needed()]


@contextmanager
def changed_around(changes: Sequence[JournalChange], warnings: list[str]) -> Iterator[None]:
    """Goes around the writing of the crontabs, and adds to `warnings`."""
    # Before, so that a new line never goes by a journal that is stale or missing.
    for change in sorted(changes, key=lambda change: not change.is_a_move):
        if change.is_off or not (change.job.late_window or change.is_a_move):
            continue
        try:
            change.write(durably=False)
        except OSError as error:
            # The second write reports the rest. But once the old line is gone, nothing leads to the old records.
            if change.is_a_move and change.job.claims_ticks:
                raise Refusal(
                    f"job {shown(change.job.name)}: its records cannot be moved to {change.path} ({error.strerror}), "
                    "and without them it could lose a run or double one: correct that, and apply the job again"
                ) from error
    yield
    # And after, with whatever the old line has done meanwhile.
    write_all(changes, warnings)


def write_all(changes: Sequence[JournalChange], warnings: list[str]) -> None:
    """Adds to `warnings`."""
    for change in changes:
        try:
            change.write(durably=bool(change.job.late_window))
        except OSError as error:
            warnings.append(
                f"job {shown(change.job.name)}: its journal {change.path} cannot be written ({error.strerror}), "
                "so its missed ticks may go unseen: correct that, and apply the job again"
            )


def note_end_of(pauses: Iterable[Pause], row: Row, now: float) -> None:
    """Without the note, the ticks of those pauses read as missed, which hides nothing."""
    intervals = tuple((pause.since, now) for pause in pauses if pause.since)
    if intervals and is_ours_to_write(row) and records.journal_of(row):
        with suppress(OSError):
            records.files_of(row).journal.update(lambda journal: journal.replace(pauses=journal.pauses + intervals))


def note_halt(row: Row, since: float) -> None:
    """Tell the job's waiting guards that it is paused, disabled or gone. With 0, it no longer is."""
    journal = records.journal_of(row) if is_ours_to_write(row) else None
    if journal and (since or journal.halted_at):
        with suppress(OSError):
            records.files_of(row).journal.update(lambda journal: journal.replace(halted_at=since))


def remember_pauses(row: Row, log: str) -> None:
    """Keep a copy of the fleet's pauses, for a Redis that forgets them."""
    if log and is_ours_to_write(row):
        with suppress(OSError):
            make_own(row.user, records.files_of(row).pauses.path)
            records.files_of(row).remember_pauses(log)


def _change(row: Row, is_off: bool, earlier: Row | None, former_names: tuple[str, ...] = ()) -> JournalChange:
    if row.effective_job is None:
        raise ValueError(f"{row.where} has no lock, and so no journal")
    return JournalChange(row, row.effective_job, is_off, earlier, former_names)


def _by_journal(rows: Sequence[Row]) -> dict[str, list[Row]]:
    by_path = defaultdict(list)
    for row in filter(is_ours_to_write, rows):
        by_path[records.files_of(row).journal.path].append(row)
    return by_path


def is_ours_to_write(row: Row) -> bool:
    """A user's folder that could not be made has its own warning."""
    if row.managed_job is None or not users.can_act_as(row.user):
        return False
    return records.owner_of(records.files_of(row).folder) == users.uid_of(row.user)


def make_own(user: str, path: str) -> bool:
    """See that the user has a file there, and return whether it is new."""
    if records.owner_of(path) == users.uid_of(user):
        return False
    files.remove(path)
    records.create_for(user, path, 0o600)
    return True


def _copy_runs(earlier: Row, row: Row) -> None:
    runs = records.files_of(earlier).history_text(records.journal_of(earlier))
    if runs:
        file = records.files_of(row).history
        make_own(row.user, file.path)
        file.update(lambda own: history.joined(runs, own))
    remember_pauses(row, records.files_of(earlier).pauses.read())
    old_outputs, new_outputs = records.outputs_of(earlier), records.outputs_of(row)
    if old_outputs is None or new_outputs is None:
        return
    for old, new in zip(old_outputs.paths(), new_outputs.paths()):
        with suppress(OSError), open(record_files.open_own(old, users.uid_of(earlier.user), os.O_RDONLY), "rb") as kept:
            make_own(row.user, new)
            with open(record_files.open_own(new, users.uid_of(row.user), os.O_WRONLY), "wb") as copy:
                copy.write(kept.read(record_files.LARGEST_OUTPUT_FILE))
                copy.truncate()


def _sync_folder(path: str) -> None:
    fd = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
