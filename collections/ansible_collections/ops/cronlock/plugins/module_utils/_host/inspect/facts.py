"""Gathers what the state of a job is judged by: from its lock, its records, its journal and Redis."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, partial

from ..._crontab.table import Row
from ..._model import evidence, history
from ..._model.holders import Holder, KeyStatus
from ..._model.job import Job, LockId
from ..._model.journal import NO_PROOF, Journal, OpenRun
from ..._model.ledger import Evidence, Ledger
from ..._model.pauses import open_pauses
from ..._model.schedule import has_month_ends
from ..._model.states import Facts
from ..._model.text import LATEST_TIME
from ..._store import zones
from .. import users
from ..install import launchers, records
from .fleet import is_fleet_job
from .probe import Held, Probe, Unknown


class FactFinder:
    """`rows` are all the host's, as any of them may share a lock with the one that is asked about."""

    def __init__(self, rows: Iterable[Row], probe: Probe, now: float) -> None:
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
        found = records.journal_of(row)
        log = records.files_of(row).log(found, self._probe.depth)
        spans = records.spans_of(row, found, self._now) if _records_each_tick(row, log.runs) else ()
        journal = found or Journal(forgotten=NO_PROOF if row.managed_job and not log.runs else 0)
        own = evidence.on_host(job, zones.timeline_of(spans), journal, log).replace(
            pauses=(*journal.pauses, *((pause.since or 0, LATEST_TIME) for pause in row.pauses)),
            pause_log=records.files_of(row).pauses.read() if is_fleet_job(row) else "",
            longest_delay=row.longest_delay + row.delay.seconds,
        )
        facts = self._with_key(own, row, journal) if is_fleet_job(row) else self._with_port(own, row, journal)
        return facts.replace(pauses=(*row.pauses, *open_pauses(facts.ledger.evidence.pause_log)))

    def _with_port(self, own: Evidence, row: Row, journal: Journal) -> Facts:
        lock = self._probe.state_of(row)
        if isinstance(lock, Held) and not self._is_rival(lock.holder.name, own.job):
            return self._held(own.replace(holder=lock.holder), row)
        why_unrecorded = self._why_unrecorded(row, own.job)
        if why_unrecorded:
            return self._unknown(own, why_unrecorded)
        if _is_read_only(records.files_of(row).folder):  # The job runs all the same, and leaves no record.
            last_record = own.runs[-1].ended if own.runs else 0
            own = own.replace(doubts=(*own.doubts, (last_record, LATEST_TIME)))
        run = journal.run
        if run is None or run.is_recorded:
            return Facts(ledger=Ledger(own, self._now))
        if not _has_vanished(row, run):  # It has begun or ended since the first look.
            holder = Holder(unseen="a run that is just starting or ending", tick=run.tick, age=self._now - run.started)
            return Facts(ledger=Ledger(own.replace(holder=holder), self._now))
        with_loss = evidence.with_loss(own, run, os.uname().nodename)
        return Facts(ledger=Ledger(with_loss, self._now), vanished=with_loss.runs[-1])

    def _with_key(self, own: Evidence, row: Row, journal: Journal) -> Facts:
        lock = self._probe.state_of(row)
        answer = self._probe.redis_answer(row)
        if isinstance(lock, Unknown):
            return self._unknown(own, f"its lock could not be looked at: {lock.reason}")
        if answer is None or not isinstance(answer.status, KeyStatus):
            raise ValueError(f"the lock of {row.where} is known without an answer from Redis")
        is_rival = partial(self._is_rival, job=own.job)
        fleets = evidence.with_fleet(own, answer.status, journal.former_names, is_rival, self._probe.depth, self._now)
        if isinstance(lock, Held) and lock.holder.is_original:
            fleets = fleets.replace(holder=lock.holder)
        if fleets.holder:
            return self._held(fleets, row)
        vanished = answer.status.vanished
        return Facts(ledger=Ledger(fleets, self._now), vanished=vanished if vanished in fleets.runs else None)

    def _held(self, found: Evidence, row: Row) -> Facts:
        is_stuck = found.holder is not None and self._probe.is_stuck(row, found.holder)
        return Facts(ledger=Ledger(found, self._now), is_stuck=is_stuck)

    def _unknown(self, own: Evidence, why: str) -> Facts:
        in_doubt = own.replace(doubts=((0, LATEST_TIME),), proof_since=None)
        return Facts(ledger=Ledger(in_doubt, self._now), why_unknown=why)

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
    is_gated = "timezone" in call.flags or "catch-up" in call.flags or has_month_ends(call.flags.get("schedule") or "")
    return bool(runs) and is_unconditional and not is_gated


def _is_read_only(folder: str) -> bool:
    try:
        return bool(os.statvfs(folder).f_flag & os.ST_RDONLY)
    except OSError:
        return False


def _has_vanished(row: Row, run: OpenRun) -> bool:
    """A run is open only while it has its port. So one that is open before and after a look at a free port is lost."""
    lock = Probe().state_on_this_host(row)
    if isinstance(lock, Held) and lock.holder.name in ("", row.name):
        return False
    journal = records.journal_of(row)
    return journal is not None and journal.run is not None and journal.run.started == run.started
