"""Reads what cron_guarded_info returned for each host. The audit looks into those dictionaries nowhere else."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...module_utils._core.status import JobStatus
from ...module_utils._refusal import Problem
from .hosts import ClockOffset, Host, Json
from .wording import named

# By the host's name in the inventory. A failure says why the host did not answer.
Answers = Mapping[str, Host | Problem]


def why_too_early(task_vars: Mapping[str, Any], variable: str) -> Problem | None:
    """A host that has not failed, and has registered nothing, is still to be asked."""
    hostvars = task_vars["hostvars"]
    awaited = [host for host in task_vars["ansible_play_hosts"] if variable not in hostvars[host]]
    if not awaited:
        return None
    return Problem(
        f"nothing is registered as {variable!r} yet on {named(awaited)}: register it on every host, in an earlier "
        "play, or in one with strategy",
        "linear and no serial",
    )


def registered_results(task_vars: Mapping[str, Any], variable: str) -> Mapping[str, Json]:
    """A result holds no templates, and looking for them in each value would take most of the task's time."""
    variables_of = task_vars["hostvars"].raw_get
    return as_plain_data({host: variables_of(host).get(variable) or {} for host in task_vars["ansible_play_hosts_all"]})


def as_plain_data(results: Mapping[str, Any]) -> dict[str, Any]:
    """Without the lazy templating that Ansible wraps around each value."""
    return dict(json.loads(json.dumps(results, default=_as_json)))


def _as_json(value: object) -> dict[str, Any] | str:
    """Ansible adds objects of its own to a result, such as a task's error and its warnings."""
    return dict(value) if isinstance(value, Mapping) else str(value)


def registered_answers(task_vars: Mapping[str, Any], variable: str) -> Answers:
    return read_answers(registered_results(task_vars, variable))


def read_answers(results: Mapping[str, Json]) -> Answers:
    return {host: why_unanswered(result) or _answer(host, result) for host, result in results.items()}


def why_unanswered(result: Json) -> Problem | None:
    if "jobs" in result:
        return None
    reason = str(result.get("msg") or result.get("skip_reason") or "no answer")
    return Problem(" ".join(reason.split()))


def _answer(host: str, result: Json) -> Host:
    about = result["host"]
    return Host(
        name=host,
        cron=about["cron"],
        clock_offset=ClockOffset(*about["clock_offset"]) if "clock_offset" in about else None,
        guarded=[JobStatus.from_dict(job, host) for job in result["jobs"]],
        unguarded=[JobStatus.from_dict(job, host) for job in result["unguarded"]],
        problems=[_problem(problem) for problem in result["problems"]] if "problems" in result else None,
        as_returned=result,
    )


def _problem(problem: Json) -> Problem:
    return Problem(problem["message"], kind=problem["kind"], severity=problem["severity"])
