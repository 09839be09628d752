"""Tells Redis what this host knows of its fleet jobs, and what an operator does to them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._crontab.table import Row
from ..._model.journal import Journal
from ..._model.pauses import event_of
from ..._model.problems import BECOME, Problem
from ..._model.text import printable
from .. import users
from ..inspect.fleet import Caller, by_caller, is_fleet_job
from . import journals, launchers, records


@dataclass
class Told:
    changed: dict[Row, bool] = field(default_factory=dict)  # For each that Redis took: whether the event did anything.
    failures: dict[Row, Problem] = field(default_factory=dict)
    warnings: dict[Row, list[str]] = field(default_factory=dict)  # About the server, for a job that catches up.


def operators_event(action: str, reason: str | None) -> str:
    return event_of(action, reason, f"{os.environ.get('SUDO_USER') or users.current_user()}@{os.uname().nodename}")


def tell_redis(rows: Iterable[Row], event: str = "", is_new_store: bool = False) -> Told:
    """Send the jobs' schedules, and exchange their fleet pauses. `event` is one more for that log."""
    told = Told()
    for caller, group in by_caller(filter(is_fleet_job, rows)).items():
        jobs = "".join(_as_json(row, event, is_new_store) for row in group)
        answer = why_cannot_tell(caller) or caller.ask_json("--prepare", stdin=jobs)
        if isinstance(answer, Problem):
            told.failures.update(dict.fromkeys(group, answer))
            continue
        for row, reply in zip(group, answer["jobs"]):
            journals.remember_pauses(row, reply["pauses"])
            told.changed[row] = reply["is_changed"]
            told.warnings[row] = answer["warnings"]
    return told


def why_cannot_tell(caller: Caller) -> Problem | None:
    if not users.can_act_as(caller.user):
        return Problem(f"only root can ask Redis as {caller.user}", BECOME)
    if launchers.edition_of(caller.program).revision < launchers.KNOWS_FLEET_PAUSES:
        return Problem(f"{caller.program} is too old to know of fleet pauses", "apply the role")
    return None


def _as_json(row: Row, event: str, is_new_store: bool) -> str:
    journal = records.journal_of(row) or Journal()
    ledger = row.managed_job.ledger_name if row.managed_job else ""
    job = {
        "key": row.locks[0].key,
        "name": printable(row.name),
        "ledger": ledger,
        "formerly": journal.formerly,
        "spans": "".join(span.line() for span in journal.spans) if ledger else "",
        "pauses": records.files_of(row).pauses.read(),
        "event": event,
        "is_new_store": is_new_store,
    }
    return json.dumps(job) + "\n"
