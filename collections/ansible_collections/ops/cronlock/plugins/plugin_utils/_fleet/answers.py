"""Reads what cron_guarded_info returned for each host. The audit looks into those dictionaries nowhere else."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...module_utils._core.job import LockId
from ...module_utils._core.states import NEVER_RUN
from ...module_utils._crontab.pauses import Pause
from ...module_utils._plan.problems import Problem
from ...module_utils._refusal import Failure
from .hosts import Adoption, ClockOffset, GuardedJob, Host, Json, Kind, Output, Redis, Run, State, UnguardedJob
from .wording import epoch_of, named

# By the host's name in the inventory. A failure says why the host did not answer.
Answers = Mapping[str, Host | Failure]
_OPTIONS = ("catch_up", "rerun_if_lost", "retries", "retry_delay", "lock_group", "release_on_exit", "chdir")


def why_too_early(task_vars: Mapping[str, Any], variable: str) -> Failure | None:
    """A host that has not failed, and has registered nothing, is still to be asked."""
    hostvars = task_vars["hostvars"]
    awaited = [host for host in task_vars["ansible_play_hosts"] if variable not in hostvars[host]]
    if not awaited:
        return None
    return Failure(
        f"nothing is registered as {variable!r} yet on {named(awaited)}: register it on every host, in an earlier "
        "play, or in one with strategy: linear and no serial"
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


def why_unanswered(result: Json) -> Failure | None:
    if "jobs" in result:
        return None
    reason = str(result.get("msg") or result.get("skip_reason") or "no answer")
    return Failure(" ".join(reason.split()))


def _answer(host: str, result: Json) -> Host:
    about = result["host"]
    return Host(
        name=host,
        cron=about["cron"],
        clock_offset=ClockOffset(*about["clock_offset"]) if "clock_offset" in about else None,
        guarded=[_guarded_job(host, job) for job in result["jobs"]],
        unguarded=[_unguarded_job(host, job) for job in result["unguarded"]],
        problems=[_problem(problem) for problem in result["problems"]] if "problems" in result else None,
        as_returned=about,
    )


def _unguarded_job(host: str, job: Json) -> UnguardedJob:
    return UnguardedJob(**_fields_of_any_job(host, job), uses_flock=job["uses_flock"])


def _guarded_job(host: str, job: Json) -> GuardedJob:
    return GuardedJob(
        **_fields_of_any_job(host, job),
        kind=Kind(job["kind"]),
        entry=job["entry"],
        lock=LockId(guard=job["guard"], port=job.get("port", 0), key=job.get("key", "")),
        redis=_redis(job) if job.get("redis") else None,
        redis_failure=Failure(job["redis_error"]) if job.get("redis_error") else None,
        reported_state=_state(job),
        state_reason=job["state_reason"],
        options={name: job[name] for name in _OPTIONS},
        variables=job["variables"],
        holder_host=job["holder"]["host"] if job["holder"] else None,
        skips=job["skips"],
        last_run=_run(job["last_run"]) if job["last_run"] else None,
        history=[_run(run) for run in job["history"]],
        was_asked_for_output="last_failure_output" in job,
        failure_output=_output(job["last_failure_output"]) if job.get("last_failure_output") else None,
    )


def _fields_of_any_job(host: str, job: Json) -> dict[str, Any]:
    return {
        "host": host,
        "name": job["name"],
        "user": job["user"],
        "command": job["command"],
        "file": job["file"],
        "line": job["line"],
        "schedule": job["schedule"],
        "timezone": job["timezone"],
        "utc_offsets": tuple(job["utc_offsets"]),
        "next_run": job["next_run"],
        "is_enabled": job["enabled"],
        "is_paused": job["paused"],
        "pauses": [_pause(pause) for pause in job["pauses"]],
        "is_packaged": job.get("packaged"),
        "adoption": Adoption(job["adoption"]["taken"], job["adoption"]["reason"]) if job.get("adoption") else None,
        "as_returned": job,
    }


def _state(job: Json) -> State:
    """Scripts that read the report know this one by another name."""
    return State.NOT_RUN_YET if job["state"] == NEVER_RUN else State(job["state"])


def _redis(job: Json) -> Redis:
    return Redis(description=job["redis"], server=job["redis_server"] or None)


def _pause(pause: Json) -> Pause:
    since = epoch_of(pause["since"]) if pause["since"] else None
    return Pause(pause["reason"], since, text="")


def _output(kept: Json) -> Output:
    return Output(kept["outcome"], kept["exit_code"], kept["ended"], kept["host"], kept["text"], is_cut=kept["cut"])


def _run(run: Json) -> Run:
    return Run(
        run["outcome"], run["exit_code"], run["started"], run["duration"], run["host"], run["count"], run["note"]
    )


def _problem(problem: Json) -> Problem:
    return Problem(problem["severity"], problem["kind"], problem["message"])
