# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes the hosts' lines as the role's variables, and says which lines it left."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._model.problems import Problem, Refusal
from ..plugin_utils._export import folder, summary
from ..plugin_utils._export.jobs import ExportedHost, read_host
from ..plugin_utils._export.layout import Inventory, can_be_a_folder, files_for
from ..plugin_utils._registered import registered_results, why_too_early, why_unanswered
from ..plugin_utils._terminal import named, show

OPTIONS = {"registered": {"type": "str", "required": True}, "dest": {"type": "path", "required": True}}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = self.validate_argument_spec(OPTIONS)[1]
        variables = task_vars or {}
        too_early = why_too_early(variables, options["registered"])
        if too_early:
            raise AnsibleActionFail(f"the hosts cannot be exported: {too_early}")
        try:
            return self._export(variables, options["registered"], Path(options["dest"]).absolute())
        except OSError as error:
            return {"failed": True, "msg": f"nothing was exported: {error}: choose another cronlock_export_dest"}
        except Refusal as refusal:
            return {"failed": True, "msg": f"nothing was exported: {refusal}"}

    def _export(self, task_vars: Mapping[str, Any], registered: str, dest: Path) -> dict[str, Any]:
        answers = {name: _answer(name, result) for name, result in registered_results(task_vars, registered).items()}
        hosts = [answer for answer in answers.values() if isinstance(answer, ExportedHost)]
        silent = {name: answer for name, answer in answers.items() if isinstance(answer, Problem)}
        earlier = list(folder.earlier_files(dest, self._load))
        inventory = _inventory(task_vars, hosts).with_lists((file.scope, file.lists) for file in earlier)
        files = files_for(hosts, inventory)
        texts = folder.new_texts(dest, files)
        if not self._task.check_mode:
            folder.write_all(texts)

        show(summary.render(dest, files, hosts, silent, bool(self._task.check_mode)))
        for warning in summary.warnings(files, hosts, inventory, earlier):
            Display().warning(warning)
        result = {
            "changed": bool(texts),
            "files": [str(path) for path in texts],
            "skipped_lines": [{"host": host.name, **asdict(line)} for host in hosts for line in host.left],
            "unreachable_hosts": list(silent),
        }
        if self._task.diff:
            result["diff"] = [{"before": "", "after": text, "after_header": str(path)} for path, text in texts.items()]
        if silent:
            result.update(failed=True, msg=f"the export lacks {named(silent)}: run it again to add what is missing")
        return result

    def _load(self, path: Path) -> object:
        try:
            return self._loader.load(path.read_text(encoding="utf-8"))
        except (AnsibleError, UnicodeError) as error:
            raise Refusal(f"{path} is not valid YAML, so its jobs are not known: correct it") from error


def _answer(host: str, result: Mapping[str, Any]) -> ExportedHost | Problem:
    failure = why_unanswered(result)
    if failure:
        return failure
    if not can_be_a_folder(host):
        return Problem("host_vars cannot have a folder of this name", "give the host another, and set ansible_host")
    return read_host(host, result)


def _inventory(task_vars: Mapping[str, Any], hosts: Sequence[ExportedHost]) -> Inventory:
    lists = {}
    defaults = {}
    for host in hosts:
        variables = task_vars["hostvars"][host.name]
        try:
            lists[host.name] = json.loads(json.dumps(folder.job_lists(variables), default=str))
            defaults[host.name] = [str(option) for option in variables.get("cronlock_job_defaults") or ()]
        except (AnsibleError, TypeError) as error:
            raise Refusal(
                f"the jobs that the inventory gives {host.name} cannot be worked out, and might be doubled: "
                f"{' '.join(str(error).split())}: define what they need with -e"
            ) from error
    return Inventory({str(name): list(members) for name, members in task_vars["groups"].items()}, lists, defaults)
