# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints what adoption did on the hosts so far, and fails if it failed on any."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._adoption import read_outcomes, render
from ..plugin_utils._registered import as_plain_data
from ..plugin_utils._terminal import named, show

OPTIONS = {
    "registered": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = self.validate_argument_spec(OPTIONS)[1]
        variables = task_vars or {}
        hosts = list(variables["ansible_play_hosts_all"])
        # A host of a later batch may still have the result of an earlier play.
        reached = hosts[: hosts.index(variables["ansible_play_batch"][-1]) + 1]
        results = dict.fromkeys(hosts)
        results.update({host: variables["hostvars"][host].get(options["registered"]) for host in reached})
        fleet = read_outcomes(as_plain_data(results))
        show(render(fleet, options["state"] == "absent", self._task.check_mode))
        if fleet.failures:
            return {"changed": False, "failed": True, "msg": f"it failed on {named(fleet.failures)}"}
        return {"changed": False}
