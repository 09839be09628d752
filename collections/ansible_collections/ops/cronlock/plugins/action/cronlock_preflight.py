# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Warns, before a rollout, of hosts on which a fleet job would run without its lock."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._model.problems import Refusal
from ..module_utils._plan.apply.listing import fleet_commands
from ..plugin_utils._job_lists import RoleCall
from ..plugin_utils._registered import registered_results
from ..plugin_utils._rollout import find_gaps, fleet_jobs_in
from ..plugin_utils._terminal import named, show


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = self.validate_argument_spec({"registered": {"type": "str", "required": True}})[1]
        variables = task_vars or {}
        previews = registered_results(variables, options["registered"])
        gaps = find_gaps(previews)
        for gap in gaps:
            Display().warning(gap)
        names = fleet_jobs_in(previews).keys()
        not_asked = [host for host in variables["groups"]["all"] if names and host not in previews]
        left_out = [host for host in not_asked if self._may_have_any(names, host, variables)]
        if left_out:  # --limit is a promise not to connect to them.
            hosts = named(left_out)
            show(f"Not asked, as this rollout leaves them out: {hosts}. ops.cronlock.audit compares all hosts.")
        return {"changed": False, "gaps": gaps}

    def _may_have_any(self, names: Collection[str], host: str, variables: Mapping[str, Any]) -> bool:
        """Whether a host that was not asked may have one of those fleet jobs."""
        # hostvars lacks what a play or an import_playbook sets, which every host would get.
        own = variables["hostvars"][variables["inventory_hostname"]]
        set_by_play = [name for name in variables if name.startswith("cronlock_") and name not in own]
        try:
            of_play = self._templar.template({name: variables[name] for name in set_by_play})
            given = ChainMap(of_play, variables["hostvars"][host])
            jobs = RoleCall(given, given, lambda value: value, sets_merging_itself=True).jobs()
            return not fleet_commands(jobs, given.get("cronlock_job_defaults") or {}).keys().isdisjoint(names)
        except (AnsibleError, Refusal, TypeError):
            return True
