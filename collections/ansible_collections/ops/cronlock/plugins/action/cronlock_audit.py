# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Compares what the hosts reported, prints a table and writes the report."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._fleet import page, report, summary
from ..plugin_utils._fleet.answers import registered_answers

OPTIONS = {
    "registered": {"type": "str", "required": True},
    "dest": {"type": "path", "required": True},
    "max_skew": {"type": "float", "default": 5},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = self.validate_argument_spec(OPTIONS)[1]
        answers = registered_answers(task_vars or {}, options["registered"])
        audit = report.build(answers, time.time(), options["max_skew"])
        dest = Path(options["dest"]).absolute()
        files = {f"{dest}.json": json.dumps(audit, indent=1), f"{dest}.html": page.render(audit)}
        Display().display(summary.render(audit) + f"\nReport: {dest}.html and .json")
        try:
            dest.parent.mkdir(parents=True, exist_ok=True)
            for path, text in files.items():
                # Commands from root's crontabs are not for every user of the controller.
                Path(path).touch(0o600)
                Path(path).write_text(text, encoding="utf-8", errors="replace")
        except OSError as error:
            raise AnsibleActionFail(f"cannot write the report: {error}: choose another cronlock_audit_dest") from error
        errors = sum(problem["severity"] == "error" for problem in audit["problems"])
        return {
            "changed": False,
            "failed": errors > 0,
            "msg": f"the audit found {summary.counted(errors, 'error')}",
            "problems": audit["problems"],
            "unreachable_hosts": list(audit["unreachable"]),
            "files": list(files),
        }
