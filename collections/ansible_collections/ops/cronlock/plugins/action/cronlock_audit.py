# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Compares what the hosts reported, prints a summary and writes the report."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._model.problems import ERROR, Problem, Refusal
from ..plugin_utils._audit import page, report, summary
from ..plugin_utils._audit.hosts import registered_answers
from ..plugin_utils._audit.inventory import Listing, Listings, listing_of
from ..plugin_utils._registered import why_too_early
from ..plugin_utils._terminal import counted, show

OPTIONS = {
    "registered": {"type": "str", "required": True},
    "dest": {"type": "path", "required": True},
    "max_skew": {"type": "float", "default": 5},
    "inventory": {"type": "bool", "default": False},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = self.validate_argument_spec(OPTIONS)[1]
        variables = task_vars or {}
        too_early = why_too_early(variables, options["registered"])
        if too_early:
            raise AnsibleActionFail(f"the hosts cannot be compared: {too_early}")
        answers = registered_answers(variables, options["registered"])
        listings = self._listings(variables["hostvars"], answers) if options["inventory"] else {}
        audit = report.build(answers, time.time(), options["max_skew"], listings)
        as_json = report.as_json(audit)
        dest = Path(options["dest"]).absolute()
        files = {f"{dest}.json": json.dumps(as_json, indent=1), f"{dest}.html": page.render(audit)}
        show(summary.render(audit) + f"\nReport: {dest}.html and .json")
        for path, text in files.items():
            _write_privately(Path(path), text)
        errors = audit.count(ERROR)
        return {
            "changed": False,
            "failed": errors > 0,
            "msg": f"the audit found {counted(errors, 'error')}",
            "problems": as_json["problems"],
            "unreachable_hosts": list(audit.unreachable),
            "files": list(files),
        }

    def _listings(self, hostvars: Any, hosts: Iterable[str]) -> Listings:
        listings: dict[str, Listing | Problem] = {}
        for host in hosts:
            variables = hostvars.raw_get(host)
            templar = self._templar.copy_with_new_env(available_variables={**variables, "hostvars": hostvars})
            try:
                listing = listing_of(variables, templar.template)
            except (AnsibleError, Refusal) as error:
                listings[host] = Problem(" ".join(str(error).split()))
                continue
            if listing:
                listings[host] = listing
        return listings


def _write_privately(path: Path, text: str) -> None:
    """Commands from root's crontabs are not for every user of the controller."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise AnsibleActionFail(f"cannot write the report: {error}: choose another cronlock_audit_dest") from error
