# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs the module between two readings of the controller's clock, which bound the host's skew."""

from __future__ import annotations

import hashlib
import time
from typing import Any

from ansible import constants

from ..plugin_utils._runtime import RuntimeAction


class ActionModule(RuntimeAction):
    def run_module(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        # The folder has a random name, which every host's task shares for one run.
        folder = constants.DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
        sent = time.time()
        result = super().run_module({"salt": hashlib.sha256(folder.encode()).hexdigest(), **options}, task_vars)
        received = time.time()
        if "host" in result:
            # The module began after it was sent, and ended before its result was received.
            began, ended = result["host"]["clock"]
            least_ahead = ended - received
            most_ahead = began - sent
            result["host"]["clock_offset"] = [round(least_ahead, 3), round(most_ahead, 3)]
        return result
