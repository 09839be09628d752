# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs the module between two readings of the controller's clock, which bound the host's skew."""

from __future__ import annotations

import time
from typing import Any

from ansible.plugins.action.normal import ActionModule as RunModule


class ActionModule(RunModule):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        sent = time.time()
        result = dict(super().run(tmp, task_vars))
        if "host" in result:
            began, ended = result["host"]["clock"]
            result["host"]["clock_offset"] = [round(ended - time.time(), 3), round(began - sent, 3)]
        return result
