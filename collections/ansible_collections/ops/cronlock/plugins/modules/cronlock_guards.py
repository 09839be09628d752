#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cronlock_guards
short_description: Install or remove solo, cronlock and cronctl
version_added: 1.0.0
description:
  - Installs both guards without writing an entry, and tells the role C(ops.cronlock.cronlock) what else the host lacks.
  - An original solo or cronlock script in O(bin_dir) is set aside, and is put back on removal.
  - Since 1.1.0 it installs C(cronctl) beside them, unless another program has that name.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.bin_dir
  - ops.cronlock._common.cron_files
attributes:
  check_mode:
    description: Can predict changes without making them.
    support: full
  diff_mode:
    description: It shows no diff.
    support: none
options:
  state:
    description: V(absent) removes each guard that no crontab calls and, with the last, C(cronctl) and the history.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Put the guards under the lines that already call solo or cronlock
  ops.cronlock.cronlock_guards:
"""

RETURN = r"""
kept: {description: The guards that stay because a crontab calls them., returned: if O(state=absent), type: list}
removed: {description: The programs that were removed., returned: if O(state=absent), type: list, version_added: 2.0.0}
cron_installed: {description: Whether there is a C(crontab) command., returned: success, type: bool}
cron_running: {description: Whether a cron daemon runs., returned: success, type: bool}
cron_service:
  description: The name of cron's systemd unit or init script. Empty if the init system has none.
  returned: success
  type: str
  sample: crond
  version_added: 1.1.0
cron_enabled: {description: Whether that service is set to start at boot., returned: success, type: bool}
cronlock_called: {description: Whether some crontab calls cronlock., returned: success, type: bool}
redis_py: {description: Whether cronlock has a Python with redis-py., returned: success, type: bool}
venv: {description: Where cronlock looks first for such a Python., returned: success, type: str}
venv_in_use: {description: Whether cronlock uses that one., returned: success, type: bool}
config_path: {description: Where cronlock's config file belongs., returned: success, type: str}
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._module import RuntimeModule

    module = RuntimeModule(
        argument_spec={
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "bin_dir": {"type": "path"},
            "cron_files": {"type": "list", "elements": "path", "default": []},
        },
    )
    module.carry_out("install.manage_guards")


if __name__ == "__main__":
    main()
