"""Whether this host's cron can run the entries that a task is about to write."""

from __future__ import annotations

from collections.abc import Sequence

from .._crontab.faults import faults_of, why_dropped
from .._crontab.table import Row, Table
from .._host import accounts, file_rules, users
from .._host.crontabs import Crontabs
from .._host.timezones import why_zone_fails
from .._refusal import Problem, Refusal, shown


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
    if table.owner or file_rules.is_system_file(table.path):
        return crontabs.program.why_unknown()
    return None
