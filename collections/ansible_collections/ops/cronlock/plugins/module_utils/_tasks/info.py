"""The steps of cron_guarded_info."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from functools import partial

from .._core import history
from .._crontab.table import cron_file_place
from .._host.crontabs import Crontabs
from .._host.probe import Probe
from .forecast import forecasts
from .report import Survey, lines_of, with_outputs
from .results import Params, Result
from .verify import problems_of


def info(params: Params, check_mode: bool) -> Result:
    began = time.time()
    crontabs = Crontabs()
    tables = crontabs.read_all(cron_file_place(name) for name in params["cron_files"])
    rows = [row for row in lines_of(tables) if params["name"] in (None, row.name)]
    probe = Probe()
    if params["ask_redis"]:
        probe.ask_redis(rows)
    length = max(params["history"], 0)
    survey = Survey(tables, probe, partial(history.parse_latest, most=max(length, 1)), params["salt"] or "")
    foreseen = forecasts(crontabs, tables) if params["forecast"] else {}
    result: Result = {"changed": False, "jobs": [], "unguarded": []}
    for row in rows:
        status = survey.status_of(row)
        status = replace(status, runs=status.runs[-length:] if length else (), forecast=foreseen.get(row))
        if params["output"]:
            status = with_outputs(status, row)
        result["jobs" if status.job else "unguarded"].append(status.to_dict())
    if params["verify"]:
        result["problems"] = [problem.to_dict() for problem in problems_of(crontabs, tables, probe)]
    else:
        result["warnings"] = crontabs.unreadable
    result["host"] = {"name": os.uname().nodename, "cron": crontabs.dialect.name, "clock": [began, time.time()]}
    return result
