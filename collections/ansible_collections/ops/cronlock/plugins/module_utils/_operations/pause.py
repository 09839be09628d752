"""Pauses jobs, waits for their runs to end, and resumes them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .._crontab.entry import clean_reason, new_pause, render_pauses
from .._crontab.table import Change, Row, Table, cron_file_place, describe, listed, rows_in
from .._host import users
from .._host.activity import Launching, wait_out_launches
from .._host.cron.daemon import find_daemon
from .._host.cron.lock import host_lock, scratch_folder
from .._host.cron.tables import Crontabs, why_unwritable, write_all
from .._host.inspect.facts import FactFinder
from .._host.inspect.fleet import caller_of, is_fleet_job
from .._host.inspect.probe import Held, Probe, Unknown
from .._host.install import fleet_store, journals, records
from .._host.install.fleet_store import Told
from .._model import states
from .._model.ledger import WAITING
from .._model.pauses import PAUSE, RESUME, Pause, describe_pauses
from .._model.problems import Fix, Problem, Refusal, shown
from .._model.text import duration
from .._plan.apply.matching import set_of
from .inspect import facts_of_each

_PAUSE_BETWEEN_LOOKS = 0.5
_MOST_NAMED = 20


@dataclass(frozen=True)
class JobChoice:
    """Only managed and adopted jobs can be chosen. Give one of the first three fields."""

    names: Sequence[str] = ()
    job_set: str | None = None
    all: bool = False
    user: str | None = None  # Leaves out the jobs of all others.
    is_for_fleet: bool = False  # Their pauses are those of every host, where they have one.

    def among(self, rows: Iterable[Row]) -> list[Row]:
        names = set(self.names)
        visible = (row for row in rows if row.managed_job and self.user in (None, row.user))
        return [row for row in visible if self.all or row.name in names or self._is_in_set(row)]

    def unmatched(self, chosen: Iterable[Row]) -> list[str]:
        """The names that no job has."""
        found = {row.name for row in chosen}
        return [name for name in dict.fromkeys(self.names) if name not in found]

    def _is_in_set(self, row: Row) -> bool:
        return self.job_set is not None and set_of(row) == self.job_set


@dataclass
class PauseResult:
    rows: list[Row]  # All that were chosen, as they were found.
    pauses: dict[Row, Sequence[Pause]]  # What each has now, its fleet's too.
    tables: list[Table]  # All the host's, as they were found.
    warnings: list[str]
    changes: list[Change] = field(default_factory=list)
    # For each job whose table cannot be written. The others are changed all the same.
    out_of_reach: list[Problem] = field(default_factory=list)
    fleet: Told = field(default_factory=Told)
    catching_up: dict[Row, int] = field(default_factory=dict)  # The tick that each will now run late.

    @property
    def failures(self) -> list[Problem]:
        of_fleet = (why.about(f"job {shown(row.name)}, beyond this host") for row, why in self.fleet.failures.items())
        return [*self.out_of_reach, *of_fleet]


def pause(choice: JobChoice, reason: str | None, cron_files: Sequence[str], check_mode: bool = False) -> PauseResult:
    """A job that has a pause with that reason keeps it as it is. A disabled job is left alone.

    A line that Redis now pauses stays as it is, so that any host can lift the pause, and this one can write it back.
    """
    added = new_pause("" if reason is None else clean_reason(reason), time.time())
    with _editing_pauses(choice, cron_files, check_mode) as outcome:
        outcome.fleet = _change_fleet(choice, outcome, PAUSE, added.reason, check_mode)
        for row in outcome.rows:
            has_it = row in outcome.fleet.changed or any(each.is_for(added.reason) for each in row.pauses)
            if not has_it and not row.is_disabled:
                outcome.pauses[row] = (*row.pauses, added)

    for row, pauses in outcome.pauses.items():
        if pauses != row.pauses and not check_mode:
            journals.note_halt(row, time.time())
        if row in outcome.fleet.changed:
            outcome.pauses[row] = (*pauses, *records.fleet_pauses_of(row))
    if choice.all:
        outcome.warnings.extend(_beyond_reach(outcome.tables, choice.user))
    return outcome


def resume(choice: JobChoice, reason: str | None, cron_files: Sequence[str], check_mode: bool = False) -> PauseResult:
    """Lifts the pauses with that reason, or with no `reason` all of them."""
    lifted = None if reason is None else clean_reason(reason)
    with _editing_pauses(choice, cron_files, check_mode) as outcome:
        outcome.fleet = _change_fleet(choice, outcome, RESUME, lifted, check_mode)
        for row in outcome.rows:
            outcome.pauses[row] = tuple(each for each in row.pauses if not each.is_lifted_by(lifted))

    for row, pauses in outcome.pauses.items():
        if pauses != row.pauses and not check_mode:
            journals.note_end_of((each for each in row.pauses if each not in pauses), row, time.time())
        if not pauses and not check_mode:
            journals.note_halt(row, 0)
    _look_ahead(outcome, lifted, outcome.fleet if check_mode else Told())
    return outcome


def _change_fleet(choice: JobChoice, found: PauseResult, action: str, reason: str | None, check_mode: bool) -> Told:
    if not choice.is_for_fleet:
        return Told()
    fleet_rows = [row for row in found.rows if is_fleet_job(row)]
    solo_names = sorted({row.name for row in found.rows}.difference(row.name for row in fleet_rows))
    if solo_names and choice.names:
        fix = Fix("remove scope: fleet, and act on each host", "leave out --fleet, or use the playbook")
        raise Refusal(f"job {shown(solo_names[0])} is a solo job, so no other host shares its pauses", fix)
    if not check_mode:
        return fleet_store.tell_redis(fleet_rows, fleet_store.operators_event(action, reason))
    foreseen = Told()
    for row, facts in facts_of_each(fleet_rows, found.tables).items():
        failure = fleet_store.why_cannot_tell(caller_of(row)) or (facts.why_unknown and Problem(facts.why_unknown))
        has_it = any(each.by and each.is_lifted_by(reason) for each in facts.pauses)
        if failure:
            foreseen.failures[row] = failure
        else:
            foreseen.changed[row] = has_it == (action == RESUME)
    return foreseen


def _look_ahead(outcome: PauseResult, lifted: str | None, only_foreseen: Told) -> None:
    """Find what still pauses the jobs after a resume, and which ticks they will catch up."""
    rows = [row for row in outcome.rows if is_fleet_job(row) or (row.managed_job and row.managed_job.late_window)]
    for row, facts in facts_of_each(rows, outcome.tables).items():
        of_fleet = [each for each in facts.pauses if each.by]
        if row in only_foreseen.changed:
            of_fleet = [each for each in of_fleet if not each.is_lifted_by(lifted)]
        outcome.pauses[row] = (*outcome.pauses[row], *of_fleet)
        book = facts.ledger
        is_free = book.latest and not outcome.pauses[row] and not facts.why_disabled and not facts.holder
        if book.latest and is_free and book.catch_up_until(book.latest) and book.tick(book.latest).outcome == WAITING:
            outcome.catching_up[row] = book.latest
    for row, pauses in outcome.pauses.items():
        if pauses:
            outcome.warnings.append(f"job {shown(row.name)} stays {describe_pauses(pauses, time.time())}")


def tables_left_out(crontabs: Crontabs) -> list[str]:
    """Warnings. Anyone but root knows that they act only on their own jobs."""
    unreadable = crontabs.unreadable if users.is_root() else []
    return [f"a table that may have the job was left out: {why}" for why in unreadable]


@contextmanager
def _editing_pauses(choice: JobChoice, cron_files: Iterable[str], check_mode: bool) -> Iterator[PauseResult]:
    """Yield the chosen jobs as they are, and then give their lines the pauses that the caller has set."""
    crontabs = Crontabs()
    places = [cron_file_place(name) for name in cron_files]
    with host_lock(check_mode, scratch_folder(places)):
        tables = crontabs.read_all(places)
        rows = choice.among(rows_in(tables))
        outcome = PauseResult(rows, {row: row.pauses for row in rows}, tables, tables_left_out(crontabs))
        yield outcome

        edits: dict[Table, dict[int, list[str]]] = {}
        for row in [row for row in rows if outcome.pauses[row] != row.pauses]:
            failure = why_unwritable(crontabs, row.table)
            if failure:
                outcome.out_of_reach.append(failure.about(f"{describe(row)} stays as it is"))
                outcome.pauses[row] = row.pauses
            else:
                line = render_pauses(outcome.pauses[row]) + row.text[len(render_pauses(row.pauses)) :]
                edits.setdefault(row.table, {})[row.index] = [line]
        outcome.changes = [Change(table, table.edited(lines)) for table, lines in edits.items()]
        for change in outcome.changes:
            _check_cron_can_skip(change)
        if not check_mode:
            write_all(crontabs, outcome.changes)


def _check_cron_can_skip(change: Change) -> None:
    table = change.after
    limit = table.dialect.longest_comment
    if limit and table.longest_comment > max(limit, change.before.longest_comment):
        raise Refusal(
            f"nothing was paused, as {table.label} would have {table.longest_comment} bytes of comments in a row, and "
            f"{table.dialect.name} cannot skip over {limit}: spread its jobs over several cron_file, or put a "
            "variable such as PART=2 between them"
        )


def _beyond_reach(tables: Sequence[Table], user: str | None) -> list[str]:
    """Lines that look like jobs of ours, so that whoever pauses all would expect them to stop too."""
    guarded = [row for row in rows_in(tables) if row.is_enabled and row.locks and user in (None, row.user)]
    hand_written = [row for row in guarded if not row.managed_job]
    if not hand_written:
        return []
    return [f"a guard that was written by hand is neither paused nor waited for, until adopted: {listed(hand_written)}"]


def wait_for_runs(rows: Sequence[Row], tables: Sequence[Table], seconds: float) -> dict[Row, str]:
    """Return the jobs that may still run when the time is up, each with why.

    `rows` must be paused already, and `tables` are all the host's."""
    deadline = time.monotonic() + seconds
    if not rows:
        return {}
    if find_daemon().is_running is not False:
        wait_out_launches()
    last_fork = time.monotonic()  # What cron forks from now on is for jobs that are not paused.
    while True:
        # A process that turns from a shell into a guard during one look can escape it, but not the next as well.
        unfinished = _look(rows, tables, last_fork) or _look(rows, tables, last_fork)
        time_left = deadline - time.monotonic()
        if not unfinished or time_left <= 0:
            return unfinished
        time.sleep(min(_PAUSE_BETWEEN_LOOKS, time_left))


def why_wait_failed(unfinished: Mapping[Row, str], seconds: float) -> Problem:
    lines = [f"the jobs stay paused, but after {duration(seconds)} these have not been seen to end:"]
    lines += (f"job {shown(row.name)} of {row.user}: {why}" for row, why in list(unfinished.items())[:_MOST_NAMED])
    if len(unfinished) > _MOST_NAMED:
        lines.append(f"and {len(unfinished) - _MOST_NAMED} more")
    fix = Fix(
        "wait again, end a run with ops.cronlock.stop, or give up with ops.cronlock.resume",
        "wait again, end a run with `cronctl stop`, or give up with `cronctl resume`",
    )
    return Problem("\n".join([*lines, "To go on"]), fix)


def _look(rows: Sequence[Row], tables: Sequence[Table], last_fork: float) -> dict[Row, str]:
    """Processes come before locks, in the order in which a run has them."""
    launching = Launching()
    fork = launching.fork_of_cron(older_than=time.monotonic() - last_fork)
    probe = Probe(may_bind=True)
    probe.ask_redis(rows)
    finder = FactFinder(rows_in(tables), probe, time.time())
    unfinished = {}
    for row in rows:
        why = _what_its_lock_shows(row, probe, finder)
        process = launching.process_of(row)
        if why:
            unfinished[row] = why
        elif process:
            unfinished[row] = f"it has been launched, as pid {process.pid}"
    if fork and not unfinished:
        return dict.fromkeys(rows, f"cron's pid {fork.pid} is starting a job, which may be this one")
    return unfinished


def _what_its_lock_shows(row: Row, probe: Probe, finder: FactFinder) -> str | None:
    """None if the job does not hold it. One that waits for its group or its next attempt does."""
    lock = probe.state_of(row)
    if isinstance(lock, Unknown):
        return f"it may be running on another host, as Redis could not tell ({lock.reason})"
    if not isinstance(lock, Held):
        return None
    holder = finder.facts_of(row).holder
    if holder is None or row.effective_job is None:  # The holder is another job, which shares its lock.
        return None
    return states.while_held(row.effective_job, holder, time.time()).reason
