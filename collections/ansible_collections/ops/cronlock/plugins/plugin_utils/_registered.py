"""Reads what the hosts of a play have registered. This module is private to the collection."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..module_utils._model.problems import Problem
from ._terminal import named

Json = Mapping[str, Any]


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


def why_unanswered(result: Json) -> Problem | None:
    if "jobs" in result:
        return None
    reason = str(result.get("msg") or result.get("skip_reason") or "no answer")
    return Problem(" ".join(reason.split()))
