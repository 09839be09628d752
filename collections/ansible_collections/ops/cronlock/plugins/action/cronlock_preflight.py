# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Warns, before a rollout, of hosts on which a fleet job would run without its lock."""

from __future__ import annotations

import getpass
import json
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._plan.request import DEFAULT_SET
from ..module_utils._refusal import Failure, Refusal
from ..plugin_utils._fleet.answers import registered_results, why_too_early
from ..plugin_utils._fleet.gaps import find_gaps, hosts_left_out
from ..plugin_utils._fleet.job_lists import Listed, RoleCall, list_names, sets_merging
from ..plugin_utils._fleet.lines import read_lines
from ..plugin_utils._fleet.rehearsal import Wanted
from ..plugin_utils._fleet.wording import named
from ..plugin_utils._terminal import show

ROLE_VARIABLES = (
    "cronlock_merge_jobs",
    "cronlock_job_defaults",
    "cronlock_job_set",
    "cronlock_exclusive",
    "cronlock_state",
)


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = self.validate_argument_spec({"registered": {"type": "str", "required": True}})[1]
        variables = task_vars or {}
        too_early = why_too_early(variables, options["registered"])
        if too_early:
            return _warned([f"the hosts were not compared: {too_early}"])
        answers = read_lines(registered_results(variables, options["registered"]))
        wanted: dict[str, Wanted] = {}
        unreadable: dict[Failure, list[str]] = defaultdict(list)
        for host in dict.fromkeys([*answers, *variables["groups"]["all"]]):
            try:
                wanted[host] = self._wanted(variables, host)
            except (AnsibleError, Refusal, TypeError) as error:
                on_one_line = " ".join(str(error).split())
                unreadable[Failure(on_one_line)].append(host)

        gaps = find_gaps(wanted, answers, ArgumentSpecValidator)
        left_out = hosts_left_out(wanted, answers)
        for failure, hosts in unreadable.items():
            left_out += [host for host in hosts if host not in answers]
            asked = [host for host in hosts if host in answers]
            if asked:
                gaps.append(f"the jobs of {named(asked)} cannot be worked out yet, and were not compared: {failure}")
        if not left_out:
            return _warned(gaps)
        # --limit is a promise not to connect to the others, so nothing is known of them.
        note = f"Not asked, as this rollout leaves them out: {named(left_out)}. ops.cronlock.audit compares all hosts."
        show(note)
        return {**_warned(gaps), "msg": note}

    def _wanted(self, task_vars: Mapping[str, Any], host: str) -> Wanted:
        variables = ChainMap(self._play_variables(task_vars, ROLE_VARIABLES), task_vars["hostvars"][host])
        user = self._user_on(variables)
        job_set = variables.get("cronlock_job_set") or DEFAULT_SET
        if variables.get("cronlock_state") == "absent":
            return Wanted([], job_set, exclusive=True, user=user)
        jobs = self._jobs(task_vars, host)
        defaults = variables.get("cronlock_job_defaults") or {}
        if not isinstance(defaults, Mapping):
            raise TypeError("cronlock_job_defaults is not a dictionary of options")
        # Plain data, so that a value that cannot be templated fails here.
        jobs = json.loads(json.dumps([dict(job) for job in jobs], default=str))
        defaults = json.loads(json.dumps(dict(defaults), default=str))
        return Wanted(jobs, job_set, boolean(variables.get("cronlock_exclusive", False)), user, defaults)

    def _jobs(self, task_vars: Mapping[str, Any], host: str) -> list[Listed]:
        """As the role works them out. hostvars does the templating, with that host's own variables."""
        inventory = task_vars["hostvars"][host]
        of_play = self._play_variables(task_vars, [*ROLE_VARIABLES, *list_names(task_vars)])
        return RoleCall(ChainMap(of_play, inventory), inventory, lambda value: value, sets_merging(self._task)).jobs()

    def _play_variables(self, task_vars: Mapping[str, Any], wanted: Iterable[str]) -> dict[str, Any]:
        """hostvars lacks what a play or an import_playbook sets."""
        own = task_vars["hostvars"][task_vars["inventory_hostname"]]
        names = [name for name in wanted if name in task_vars and name not in own]
        return {name: self._templar.template(task_vars[name]) for name in names}

    def _user_on(self, variables: Mapping[str, Any]) -> str:
        if boolean(variables.get("ansible_become", self._task.become or False)):
            return str(variables.get("ansible_become_user") or self._task.become_user or "root")
        return str(variables.get("ansible_user") or self._task.remote_user or getpass.getuser())


def _warned(gaps: list[str]) -> dict[str, Any]:
    for gap in gaps:
        Display().warning(gap)
    return {"changed": False, "gaps": gaps}
