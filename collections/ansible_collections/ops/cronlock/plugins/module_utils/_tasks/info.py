"""The steps of cron_guarded_info."""

from __future__ import annotations

import os
import time
from dataclasses import asdict
from functools import partial

from .._core import history
from .._crontab.table import cron_file_place
from .._host import outputs
from .._host.crontabs import Crontabs
from .._host.probe import Probe
from .job_results import output_result, report_result, unguarded_result
from .report import JobReport, report_on
from .results import Params, Result


def info(params: Params, check_mode: bool) -> Result:
    began = time.time()
    crontabs = Crontabs()
    tables = crontabs.read_all(cron_file_place(name) for name in params["cron_files"])
    probe = Probe()
    parse = partial(history.parse_latest, most=max(params["history"], 1))
    report = report_on(tables, probe, began, name=params["name"], ask_redis=params["ask_redis"], parse_history=parse)
    result: Result = {
        "changed": False,
        "jobs": [_job_result(job, params) for job in report.jobs],
        "unguarded": [unguarded_result(plan) for plan in report.unguarded],
    }
    if params["forecast"]:
        from .forecast import forecast  # Imported late, as Ansible compiles a module's imports at every run.

        foreseen = forecast(crontabs, tables)
        plans = [*(job.plan for job in report.jobs), *report.unguarded]
        for plan, line in zip(plans, [*result["jobs"], *result["unguarded"]]):
            line.update(foreseen.result_for(plan.row))
    if params["verify"]:
        from .verify import problems_of

        result["problems"] = [asdict(problem) for problem in problems_of(crontabs, tables, probe)]
    else:
        result["warnings"] = crontabs.unreadable
    result["host"] = {"name": os.uname().nodename, "cron": crontabs.dialect.name, "clock": [began, time.time()]}
    return result


def _job_result(job: JobReport, params: Params) -> Result:
    result = report_result(job, params["history"], params["salt"] or "")
    if params["output"]:
        result["last_output"] = output_result(outputs.last_output(job.plan.row))
        result["last_failure_output"] = output_result(outputs.last_failure(job.plan.row))
    return result
