"""The action of each module that runs on a host. This module is private to the collection."""

from __future__ import annotations

import base64
import io
import zipfile
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._store.layout import fingerprint_of, sources_in

RUNTIME_FOLDER = str(Path(__file__).parents[1] / "module_utils")


class RuntimeAction(ActionBase):
    """Runs the module, and runs it again with the runtime if the host turns out to lack that."""

    _supports_async = True
    other_module: str | None = None  # To run in place of the task's own. It returns its warnings as `notes`.

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        return self.visit(dict(self._task.args), task_vars or {})

    def visit(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        sources = sources_in(RUNTIME_FOLDER)
        runtime = {"fingerprint": fingerprint_of(sources), "is_summed_up": self.other_module is not None}
        if not self._task.async_val:  # Nobody would be there to try again.
            result = self.run_module({**options, "runtime": runtime}, task_vars)
            if not result.get("lacks_runtime"):
                return result
        return self.run_module({**options, "runtime": {**runtime, "archive": archive_of(sources)}}, task_vars)

    def run_module(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        is_async = self._task.async_val and not self._connection.has_native_async
        return dict(self._execute_module(self.other_module, options, task_vars=task_vars, wrap_async=is_async))


def archive_of(sources: dict[str, bytes]) -> str:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in sources.items():
            archive.writestr(name, text)
    return base64.b64encode(packed.getvalue()).decode()
