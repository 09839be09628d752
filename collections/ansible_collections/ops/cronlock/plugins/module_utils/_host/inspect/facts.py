"""Gathers what the state of a job is judged by: from its lock, its records, its journal and Redis."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from ..._crontab.faults import schedule_of
from ..._crontab.table import Row
from ..._model import history
from ..._model.errors import EXIT_CODES
from ..._model.holders import Holder, KeyStatus
from ..._model.job import CRONLOCK, Job, LockId
from ..._model.journal import Journal, OpenRun
from ..._model.states import Facts
from ..._model.status import describe_pauses
from .. import users
from ..install import launchers, records
from .fleet import is_fleet_job
from .probe import Held, Probe, Unknown


class FactFinder:
    """`rows` are all the host's, as any of them may share a lock with the one that is asked about."""

    def __init__(
        self, rows: Iterable[Row], probe: Probe, now: float, parse_history: history.Parser = history.parse
    ) -> None:
        self._parse_history = parse_history
        self._probe = probe
        self._now = now
        self._is_ours = lru_cache(maxsize=None)(launchers.is_ours)
        self._names_with: dict[LockId, set[str]] = defaultdict(set)
        for row in rows:
            if row.managed_job:
                self._names_with[row.managed_job.lock].add(row.name)

    def facts_of(self, row: Row) -> Facts:
        job = row.effective_job
        if job is None:
            raise ValueError(f"{row.where} has no lock, and so no state")
        journal = records.journal_of(row)
        own_journal = journal if journal and journal.is_about(job) else None
        runs = tuple(records.local_history(row, self._parse_history))
        facts = Facts(
            job=job,
            schedule=schedule_of(row.schedule) if _records_each_tick(row, runs) else None,
            since=own_journal.since if own_journal else self._last_edit_of(row),
            longest_delay=row.longest_delay + row.delay.seconds,
            why_paused=f"it has been {describe_pauses(row.pauses, self._now)}" if row.is_paused else None,
            runs=runs,
        )
        if is_fleet_job(row):
            return self._with_key(facts, row)
        return self._with_port(facts, row, journal)

    def _last_edit_of(self, row: Row) -> float:
        try:
            return os.stat(row.table.path).st_mtime
        except OSError:  # Only root may look into the spool.
            return self._now

    def _with_port(self, facts: Facts, row: Row, journal: Journal | None) -> Facts:
        lock = self._probe.state_of(row)
        run = journal.run if journal else None
        if isinstance(lock, Held) and not self._is_rival(lock.holder.name, facts.job):
            return facts.replace(holder=lock.holder, is_stuck=self._probe.is_stuck(row, lock.holder))
        facts = facts.replace(why_unknown=self._why_unrecorded(row, facts.job))
        if run and _has_vanished(row, run):
            vanished = history.vanished_run(os.uname().nodename, row.name, run.started)
            facts = facts.replace(vanished=vanished, may_start_again=run.may_start_again(facts.job))
        elif run:  # It has begun or ended since the first look.
            return facts.replace(holder=Holder(unseen="a run that is just starting or ending"))
        if journal and journal.is_about(facts.job):
            facts = facts.replace(claimed=journal.ticks, proof_since=journal.since)
        return facts

    def _with_key(self, facts: Facts, row: Row) -> Facts:
        lock = self._probe.state_of(row)
        answer = self._probe.redis_answer(row)
        if isinstance(lock, Unknown):
            return facts.replace(why_unknown=f"its lock could not be looked at: {lock.reason}")
        if answer is None or not isinstance(answer.status, KeyStatus):
            raise ValueError(f"the lock of {row.where} is known without an answer from Redis")
        status = answer.status
        # Any run of another job with the key, however old, may be why a tick was missed.
        runs = status.runs(self._parse_history if status.names_no_job_but(facts.job.name) else history.parse)
        shared = [run for run in runs if not self._is_rival(run.job, facts.job)]
        facts = facts.replace(
            runs=_fleet_history(shared, facts.runs),
            local_runs=facts.runs,
            rival_runs=tuple(run for run in runs if self._is_rival(run.job, facts.job)),
            claimed=tuple(status.ticks),
            proof_since=status.proof_since,
        )
        if status.vanished and not self._is_rival(status.vanished.job, facts.job):
            facts = facts.replace(vanished=status.vanished, may_start_again=facts.job.rerun_if_lost)
        if not isinstance(lock, Held):
            return facts
        holder = lock.holder
        if self._is_rival(holder.name, facts.job):
            so_far = history.vanished_run(holder.host or "", holder.name, self._now - (holder.age or 0))
            return facts.replace(rival_runs=(*facts.rival_runs, so_far.replace(ended=self._now)))
        return facts.replace(holder=holder, is_stuck=self._probe.is_stuck(row, holder))

    def _why_unrecorded(self, row: Row, job: Job) -> str | None:
        program = records.program_of(row)
        if not users.can_act_as(row.user):
            return f"only root can read the records of {row.user}'s jobs: set become: true"
        if not self._is_ours(program):
            return f"{program} is missing or is not the collection's guard, so its runs are not recorded"
        if job.norecord:
            return "its line has -norecord, so its runs are not recorded"
        missing = records.missing_history_folders(launchers.layout_of(program), [row])
        if missing:
            return f"its runs are not recorded, as {row.user} has no folder {missing[0].path}: run the role as root"
        return None

    def _is_rival(self, name: str, job: Job) -> bool:
        """Whether that is another job with this one's lock. Hosts may each have their own name for an adopted line."""
        if not name or name == job.name:
            return False
        return name in self._names_with[job.lock] or (job.pinned and not job.adopted)


def _records_each_tick(row: Row, runs: tuple[history.Run, ...]) -> bool:
    """A hand-written line may call its guard only on some condition, and that guard may not record each launch."""
    if row.managed_job:
        return True
    call = row.calls[0]
    is_unconditional = call.lock is not None and call.is_plain and not row.received[: call.start].strip()
    is_gated = "timezone" in call.flags or "catch-up" in call.flags
    return bool(runs) and is_unconditional and not is_gated


def _has_vanished(row: Row, run: OpenRun) -> bool:
    """A run is open only while it has its port. So one that is open before and after a look at a free port is lost."""
    lock = Probe().state_on_this_host(row)
    if isinstance(lock, Held) and lock.holder.name in ("", row.name):
        return False
    journal = records.journal_of(row)
    return journal is not None and journal.run is not None and journal.run.started == run.started


def _fleet_history(shared: list[history.Run], local: tuple[history.Run, ...]) -> tuple[history.Run, ...]:
    """What Redis knows of the whole fleet, and what only this host knows: why it did not run the job."""
    if not shared:
        return local
    unshared = [run for run in local if _never_reached_redis(run)]
    return tuple(sorted(shared + unshared, key=lambda run: run.ended))


def _never_reached_redis(run: history.Run) -> bool:
    could_not_start = run.outcome == history.FAILED and run.exit_code == EXIT_CODES[CRONLOCK].cannot_lock
    return could_not_start or run.outcome in (history.REDIS_DOWN, history.MISSED)
