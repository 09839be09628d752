"""The audit as data. The JSON file is this, and the table and the page are drawn from it."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from .answers import Answer
from .compare import ERROR, WARNING, Problem, compare_clocks, compare_jobs, label_of, problem

Report = dict[str, Any]
FORMAT = 1
# From worst to best.
STATES = ("stuck", "failing", "unguarded", "paused", "disabled", "running", "ok", "not run yet")


def build(answers: Mapping[str, Answer], now: float, max_skew: float) -> Report:
    # Plain data, without the lazy templating that Ansible wraps around each value.
    answers = json.loads(json.dumps(answers, default=dict))
    hosts = {host: answer for host, answer in answers.items() if "jobs" in answer}
    unreachable = {
        host: " ".join(str(answer.get("msg", "")).split()) for host, answer in answers.items() if host not in hosts
    }
    problems = [
        *(
            problem(ERROR, "unreachable", f"{host} could not be audited: {why}", [host])
            for host, why in unreachable.items()
        ),
        *compare_jobs(hosts),
        *compare_clocks(hosts, max_skew),
        *_merged(hosts),
    ]
    return {
        "format": FORMAT,
        "time": int(now),
        "generated": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
        "problems": sorted(problems, key=lambda problem: problem["severity"] != ERROR),
        "unreachable": unreachable,
        "hosts": {
            host: {
                **answer["host"],
                **{part: [{**job, "state": _state(job)} for job in answer[part]] for part in ("jobs", "unguarded")},
            }
            for host, answer in hosts.items()
        },
    }


def _state(job: Answer) -> str:
    if not job["enabled"]:
        return "paused" if job["paused"] else "disabled"
    if "guard" not in job:
        return "unguarded"
    if job["running"]:
        return "stuck" if job["stuck"] else "running"
    if job["last_run"] is None:
        return "not run yet"
    return "ok" if job["last_run"]["outcome"] == "ran" else "failing"


def _merged(hosts: Mapping[str, Answer]) -> Iterator[Problem]:
    """The hosts' own problems. One that fifty hosts share is listed once."""
    sharing: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for host, answer in hosts.items():
        for found in answer.get("problems", ()):
            sharing[found["severity"], found["kind"], found["message"]].append(host)
        for job in (job for job in answer["jobs"] if job["enabled"]):
            if job.get("redis") and job["redis_error"]:
                sharing[ERROR, "redis_down", f"fleet jobs cannot run: {job['redis_error']}"].append(host)
            elif _state(job) == "failing":
                run = job["last_run"]
                message = f"the last run of {label_of(job)!r} ended as {run['outcome']}, exit code {run['exit_code']}"
                sharing[WARNING, "failing", message].append(host)
    return (problem(*found, where) for found, where in sharing.items())
