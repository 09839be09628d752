"""The steps of cronlock_lines_info. Each line has some of the fields that cron_guarded_info gives it."""

from __future__ import annotations

import os

from .._core.secrets import redacted
from .._crontab.adopted import identity
from .._crontab.table import rows_in
from .._host.crontabs import Crontabs
from .results import Params, Result, job_result, kind_of, line_result
from .runnable import why_ignored


def list_lines(params: Params, check_mode: bool) -> Result:
    crontabs = Crontabs()
    tables = crontabs.read_all()
    loaded = {table for table in tables if why_ignored(table) is None}
    jobs = []
    unguarded = []
    for row in rows_in(tables):
        if not (row.entry or row.is_enabled):
            continue
        line = {"command": redacted(identity(row)[1]), "enabled": row.is_enabled and row.table in loaded}
        if row.locks:
            jobs.append({**job_result(row), **line, "kind": kind_of(row)})
        else:
            unguarded.append({"name": row.name, **line_result(row), **line})
    return {
        "changed": False,
        "jobs": jobs,
        "unguarded": unguarded,
        "host": {"name": os.uname().nodename, "cron": crontabs.dialect.name},
        "warnings": crontabs.unreadable,
    }
