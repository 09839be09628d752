"""Adds up the lists of jobs that a host has from its groups and from its own variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...module_utils._refusal import Refusal, shown

MAIN_LIST = "cronlock_jobs"
_OMITTED = "__omit_place_holder__"  # How `omit` begins before ansible-core 2.19, which drops the option by itself.

Listed = Mapping[str, Any]  # A job, as it was typed.


class _Definition(NamedTuple):
    variable: str
    job: Listed


def list_names(variables: Iterable[str]) -> list[str]:
    """The variables that are merged, in the order of their jobs."""
    return sorted(name for name in variables if name == MAIN_LIST or name.startswith(f"{MAIN_LIST}_"))


def merged(lists: Mapping[str, object]) -> list[Listed]:
    """`lists` has each variable's value. A mistake within one job or one list is left for the module to refuse."""
    jobs = []
    first_by_name: dict[str, _Definition] = {}
    for variable, value in lists.items():
        for job in _jobs_in(variable, value):
            name = _name_of(job)
            definition = _Definition(variable, job)
            first = first_by_name.setdefault(name, definition)
            if name and first.variable != variable:
                _require_alike(name, first, definition)
            else:
                jobs.append(job)
    return jobs


def _jobs_in(variable: str, value: object) -> list[Listed]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(job, Mapping) for job in value):
        raise Refusal(
            f"{variable} is not a list of jobs, and cronlock_merge_jobs merges every variable so named: start each "
            "job with `- name:`, or rename the variable"
        )
    return [{option: given for option, given in job.items() if not is_omitted(given)} for job in value]


def is_omitted(given: object) -> bool:
    return isinstance(given, str) and given.startswith(_OMITTED)


def _name_of(job: Listed) -> str:
    return "" if job.get("name") is None else str(job["name"]).strip()


def _require_alike(name: str, first: _Definition, second: _Definition) -> None:
    """The message has no values, as a command or a ping URL may hold a secret."""
    options = {*first.job, *second.job} - {"name"}
    differing = sorted(shown(option) for option in options if first.job.get(option) != second.job.get(option))
    if differing:
        raise Refusal(
            f"job {shown(name)} is defined in both {first.variable} and {second.variable}, which differ in "
            f"{', '.join(differing)}: make them alike, remove one, or rename one"
        )
