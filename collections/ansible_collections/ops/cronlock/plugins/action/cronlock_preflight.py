# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Warns, before a rollout, of hosts on which a fleet job would run without its lock."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._fleet.answers import registered_answers
from ..plugin_utils._fleet.gaps import find_gaps


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = self.validate_argument_spec({"registered": {"type": "str", "required": True}})[1]
        variables = task_vars or {}
        listed = {host: _listed_jobs(variables["hostvars"][host]) for host in variables["groups"]["all"]}
        gaps = find_gaps(listed, registered_answers(variables, options["registered"]))
        for gap in gaps:
            Display().warning(gap)
        return {"changed": False, "gaps": gaps}


def _listed_jobs(variables: Any) -> list[dict[str, Any]]:
    try:
        return [dict(job) for job in variables.get("cronlock_jobs") or () if isinstance(job, dict)]
    except (AnsibleError, TypeError):
        return []  # The role will say what is wrong with them, if it reaches this host.
