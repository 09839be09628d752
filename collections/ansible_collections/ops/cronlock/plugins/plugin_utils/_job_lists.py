"""Adds up the lists of jobs that a host has from its groups and from its own variables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._model.problems import Refusal, shown
from ..module_utils._plan.apply.request import DEFAULT_SET

MAIN_LIST = "cronlock_jobs"
MERGE = "cronlock_merge_jobs"
_OMITTED = "__omit_place_holder__"  # How `omit` begins before ansible-core 2.19, which drops the option by itself.

Listed = Mapping[str, Any]  # A job, as it was typed.


class _Definition(NamedTuple):
    variable: str
    job: Listed


def list_names(variables: Iterable[str]) -> list[str]:
    """The variables that are merged, in the order of their jobs."""
    return sorted(name for name in variables if name == MAIN_LIST or name.startswith(f"{MAIN_LIST}_"))


@dataclass(frozen=True)
class RoleCall:
    """One call of the role, which may be another role's, for a set of its own."""

    variables: Mapping[str, Any]  # All that it sees.
    inventory: Mapping[str, Any]  # Those that the host has in any play.
    fill_in: Callable[[Any], Any]  # Neither are templated yet.
    sets_merging_itself: bool  # As opposed to finding it set by the inventory.

    def jobs(self) -> list[Listed]:
        if not self._merges(self.variables):
            return self._jobs_in(self.variables, [MAIN_LIST])
        return self._jobs_in(self.variables, self._own_lists() if self._stands_apart() else list_names(self.variables))

    def names_to_spare(self) -> list[str]:
        """The inventory's jobs, if this call passes over its lists."""
        if not self._stands_apart():
            return []
        return [_name_of(job) for job in self._jobs_in(self.inventory, list_names(self.inventory))]

    def _stands_apart(self) -> bool:
        """Lists that the inventory adds up belong to its set, and are not retired along with a call's own jobs."""
        if not self._merges(self.inventory) or (self.sets_merging_itself and self._merges(self.variables)):
            return False
        call_set, inventory_set = self._values_of("cronlock_job_set", DEFAULT_SET)
        has_own_jobs = any(self.variables[name] for name in self._own_lists())
        call_state, inventory_state = self._values_of("cronlock_state", "present")
        retires_them = has_own_jobs and call_state != "present" and inventory_state == "present"
        return call_set != inventory_set or retires_them

    def _own_lists(self) -> list[str]:
        return [name for name in list_names(self.variables) if self.variables[name] != self.inventory.get(name)]

    def _values_of(self, name: str, default: str) -> list[str]:
        return [str(self.fill_in(source.get(name)) or default) for source in (self.variables, self.inventory)]

    def _merges(self, source: Mapping[str, Any]) -> bool:
        return bool(boolean(self.fill_in(source.get(MERGE, False)), strict=False))

    def _jobs_in(self, source: Mapping[str, Any], names: Iterable[str]) -> list[Listed]:
        return merged({name: self.fill_in(source.get(name)) for name in names})


def sets_merging(task: Any) -> bool:
    """Whether the task's play, or the call of its role, has a `cronlock_merge_jobs` of its own."""
    of_role = task._role.get_role_params() if task._role else {}
    return MERGE in {**task.get_play().get_vars(), **task.get_vars(), **of_role}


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
