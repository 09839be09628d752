# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Adds to the module's options the role's jobs and passwords, and the defaults that the play has for cron_guarded."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._model.problems import Refusal
from ..plugin_utils._job_lists import RoleCall, is_omitted, sets_merging
from ..plugin_utils._runtime import RuntimeAction

PASSWORD_VARIABLES = {"auth": "cronlock_redis_password", "sentinel_auth": "cronlock_redis_sentinel_password"}
# Under these names, module_defaults reach cron_guarded. The later wins.
NAMES_OF_CRON_GUARDED = ("group/ops.cronlock.entries", "ops.cronlock.cron_guarded")
# The role always sets these, so no default counts.
SET_BY_THE_ROLE = ("jobs", "job_defaults", "exclusive", "job_set", "check_lock", "verify")


class ActionModule(RuntimeAction):
    def visit(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        if options.get("step") == "export":
            return super().visit(options, task_vars)
        options = self._with_module_defaults(options)
        if "jobs" not in options:
            inventory = task_vars["hostvars"].raw_get(task_vars["inventory_hostname"])
            call = RoleCall(task_vars, inventory, self._templar.template, sets_merging(self._task))
            try:
                options.update(jobs=call.jobs(), spared=call.names_to_spare() if options.get("exclusive") else [])
            except (AnsibleError, Refusal) as error:
                return {"failed": True, "msg": str(error)}
        # They are not among the task's arguments, as callbacks see those, and may log them.
        if isinstance(options.get("config"), dict):
            options["config"] = {**self._passwords(task_vars), **options["config"]}
        return super().visit(options, task_vars)

    def _passwords(self, variables: dict[str, Any]) -> dict[str, Any]:
        return self._filled_in({option: variables.get(name) for option, name in PASSWORD_VARIABLES.items()})

    def _filled_in(self, options: dict[str, Any]) -> dict[str, Any]:
        """As Ansible would fill in a task's own options, which drops those that are `omit`."""
        return {name: value for name, value in self._templar.template(options).items() if not is_omitted(value)}

    def _with_module_defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        """Without a default such as `user`, the role's jobs would run as root."""
        by_module = {name: given for level in self._task.module_defaults or () for name, given in level.items()}
        defaults: dict[str, Any] = {}
        for name in NAMES_OF_CRON_GUARDED:
            defaults.update(self._filled_in(by_module.get(name, {})))
        for name in [*SET_BY_THE_ROLE, *options]:
            defaults.pop(name, None)
        if "bin_dir" in defaults:
            options["bin_dir"] = defaults.pop("bin_dir")
        return {**options, "job_defaults": {**defaults, **(options.get("job_defaults") or {})}}
