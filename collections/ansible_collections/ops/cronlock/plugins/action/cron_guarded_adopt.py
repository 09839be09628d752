# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs the module, and sends the runtime to a host that lacks it."""

from __future__ import annotations

from ..plugin_utils._runtime import RuntimeAction


class ActionModule(RuntimeAction):
    pass
