# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs the module as Ansible would, but packs it more quickly."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as RunModule

from ..plugin_utils._packing import quick_packing


class ActionModule(RunModule):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        with quick_packing():
            return dict(super().run(tmp, task_vars))
