#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cronlock_lines_info
short_description: List the lines of a host's crontabs
version_added: 1.1.0
description:
  - Reads what M(ops.cronlock.cronlock_preflight) compares. It is quicker than M(ops.cronlock.cron_guarded_info), as it
    looks at no lock and no record.
  - Where root has installed this version's C(cronctl) in C(/usr/local/bin), that answers, and no module is sent.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.read_only
"""

EXAMPLES = r"""
- name: Read the lines that each host has now
  ops.cronlock.cronlock_lines_info:
  register: cron
"""

RETURN = r"""
jobs:
  description:
    - The guarded jobs. Each has what M(ops.cronlock.cron_guarded) returns for it, and C(kind), C(command) and
      C(enabled) as M(ops.cronlock.cron_guarded_info) returns them.
  returned: success
  type: list
  elements: dict
unguarded:
  description: The others, each with C(name), C(user), C(schedule), C(command), C(file), C(line) and C(enabled).
  returned: success
  type: list
  elements: dict
host:
  description: Its own C(name) for itself, and which C(cron) it has.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._tasks.lines import list_lines
    from ..module_utils._tasks.results import run

    run(AnsibleModule(argument_spec={}, supports_check_mode=True), list_lines)


if __name__ == "__main__":
    main()
