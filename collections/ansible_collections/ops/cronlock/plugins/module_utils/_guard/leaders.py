"""Whether the jobs that a job follows have run, by their own ledgers."""

from __future__ import annotations

import os
import time

from .._model import history
from .._model.evidence import on_host
from .._model.journal import Journal
from .._model.ledger import Ledger
from .._model.record import TYPE_CHECKING
from .._store.layout import Layout
from .._store.record_files import JobFiles, parse_leaders
from .._store.zones import timeline_for_ever, timeline_of

if TYPE_CHECKING:
    from .._store.record_files import Leader
    from .context import Context

USUAL_DEPTH = 10


def why_waiting(context: Context, tick: int) -> str | None:
    """Raises GuardError if Redis does not answer."""
    job = context.job
    leaders = parse_leaders(context.reporters.history.leaders(), job.guard)
    for name in job.after:
        if name not in leaders:
            return f"this host has lost its note of where job {name!r} keeps its records: apply the jobs again"
        ledger = _ledger_of(leaders[name], context, USUAL_DEPTH)
        if ledger.evidence.read_since and not any(moment <= tick for moment in ledger.moments()):
            ledger = _ledger_of(leaders[name], context, history.MOST_LINES)
        why = ledger.why_not_to_follow(tick)
        if why:
            return why
    return None


def _ledger_of(leader: Leader, context: Context, depth: int) -> Ledger:
    job = leader.job
    files = JobFiles(Layout(os.path.dirname(job.program)).state, leader.uid, job)
    # The journal comes first: a run that ends in between then still counts as going.
    journal = files.journal.read() or Journal()
    timeline = timeline_of(journal.spans) if journal.spans else timeline_for_ever(job)
    own = on_host(job, timeline, journal, files.log(journal, depth))
    return Ledger(context.lock.evidence_of(own, journal, depth), time.time())
