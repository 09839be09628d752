"""What each host answered. This package, private to the collection, compares hosts on the controller."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

Answer = Mapping[str, Any]
_MOST_NAMED = 6


def registered_answers(task_vars: Mapping[str, Any], variable: str) -> dict[str, Answer]:
    """An answer with no `jobs` is a failure, and has a `msg`."""
    hostvars = task_vars["hostvars"]
    return {host: hostvars[host].get(variable) or {"msg": "no answer"} for host in task_vars["ansible_play_hosts_all"]}


def named(hosts: Collection[str]) -> str:
    more = f" and {len(hosts) - _MOST_NAMED} more" if len(hosts) > _MOST_NAMED else ""
    return ", ".join(list(hosts)[:_MOST_NAMED]) + more
