"""What every module does: it has the runtime carry out one operation. This module is private to the collection.

The runtime is the rest of module_utils, and is installed along with the guards. A module imports none of it, so that
Ansible does not send it at every task. Where a host lacks it, the module says so, and its action sends an archive.
"""

from __future__ import annotations

import base64
import io
import json
import os
import stat
import sys
import tempfile
import zipfile
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from ._store.layout import PACKAGE, SYSTEM_BIN, Layout, home_layout, is_whole, untrusted_part

_START = f"import sys; sys.path.insert(0, sys.argv[1]); from {PACKAGE}._operations.main import main; main()"
_NOT_SHOWN = ("jobs", "job_defaults", "ping", "job_env", "config", "runtime")
_MOST_WARNINGS = 50


class RuntimeModule(AnsibleModule):
    """Ansible logs a module's options and echoes them in its result, and no_log does not reach into a raw list."""

    def __init__(self, argument_spec: dict[str, Any], **rules: Any) -> None:
        super().__init__({**argument_spec, "runtime": {"type": "dict"}}, supports_check_mode=True, **rules)

    def carry_out(self, operation: str) -> NoReturn:
        runtime = self.params["runtime"]
        if not runtime:
            self.fail_json("this module needs its action plugin: install the collection again")
        installed = self._installed_runtime(runtime["fingerprint"])
        if installed:
            self._end_with(self._ask(operation, "-ISB", installed))
        if "archive" not in runtime:
            self.exit_json(lacks_runtime=True)
        with tempfile.TemporaryDirectory(dir=self.tmpdir) as folder:
            zipfile.ZipFile(io.BytesIO(base64.b64decode(runtime["archive"]))).extractall(f"{folder}/{PACKAGE}")
            result = self._ask(operation, "-IS", folder)
        self._end_with(result)

    def log(self, msg: str, log_args: object = None) -> None:
        if log_args:  # Only the line about the options has them.
            options = " ".join(f"{name}={value}" for name, value in self._shown_options().items())
            msg = f"Invoked with {options}"
        super().log(msg)

    def exit_json(self, **result: Any) -> NoReturn:
        super().exit_json(invocation={"module_args": self._shown_options()}, **result)

    def fail_json(self, msg: str, **result: Any) -> NoReturn:
        super().fail_json(msg, invocation={"module_args": self._shown_options()}, **result)

    def _installed_runtime(self, fingerprint: str) -> str | None:
        """Return a folder that has just that code, and that nobody but root and this user can change."""
        named = [Layout(os.path.abspath(self.params["bin_dir"]))] if self.params.get("bin_dir") else []
        for layout in (*named, Layout(SYSTEM_BIN), home_layout()):
            folder = f"{layout.lib}/{fingerprint}"
            if not untrusted_part(f"{folder}/{PACKAGE}", stat.S_IWGRP | stat.S_IWOTH) and is_whole(folder):
                return folder
        return None

    def _ask(self, operation: str, python_flags: str, folder: str) -> dict[str, Any]:
        params = {name: value for name, value in self.params.items() if name != "runtime"}
        request = {"operation": operation, "params": params, "check_mode": self.check_mode, "diff": self._diff}
        argv = [sys.executable, python_flags, "-c", _START, folder]
        exit_code, answer, errors = self.run_command(argv, data=json.dumps(request), expand_user_and_vars=False)
        if exit_code:
            return {"failed": True, "msg": f"the runtime ended with exit code {exit_code}", "exception": errors}
        return dict(json.loads(answer.splitlines()[-1]))

    def _end_with(self, result: dict[str, Any]) -> NoReturn:
        # A playbook of ours gathers them from all hosts, and prints each once.
        warnings = [] if self.params["runtime"].get("is_summed_up") else result.pop("warnings", [])
        if "warnings" in result:
            result["notes"] = result.pop("warnings")
        for warning in warnings[:_MOST_WARNINGS]:
            self.warn(warning)
        if len(warnings) > _MOST_WARNINGS:
            self.warn(f"and {len(warnings) - _MOST_WARNINGS} more warnings")
        if result.pop("failed", False):
            self.fail_json(**result)
        self.exit_json(**result)

    def _shown_options(self) -> dict[str, Any]:
        """Return the options without their secrets. Any job may hold one, and so may a misspelt option."""
        shown: dict[str, Any] = {}
        for name, value in self.params.items():
            if name == "jobs" and isinstance(value, list):
                shown[name] = f"({len(value)} jobs)"
            elif value is not None and (name in _NOT_SHOWN or name not in self.argument_spec):
                shown[name] = "********"
            else:
                shown[name] = value
        return shown
