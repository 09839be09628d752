#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cron_guarded_control
short_description: Pause, resume, run or stop a guarded job on a host
version_added: 1.0.0
description:
  - Acts on managed and adopted jobs. On a host that has no such job it does nothing.
  - The playbooks C(ops.cronlock.pause), C(resume), C(run_now) and C(stop) do this across a fleet.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.cron_files
attributes:
  check_mode:
    description: Can predict changes without making them.
    support: full
  diff_mode:
    description: Shows the crontab before and after.
    support: partial
    details: Only pausing and resuming change a crontab.
options:
  name:
    description: The job's name.
    type: str
    required: true
  user:
    description: Act only on this user's job of that name.
    type: str
  action:
    description: What to do.
    type: str
    required: true
    choices:
      pause: Comment the entry out, in a way that M(ops.cronlock.cron_guarded) preserves. A run that is going goes on.
      resume: Undo a pause.
      run: Run the entry as cron would, under its guard, and wait. Fails if the job fails or is already running.
      stop: End the run on this host with all that it started, by TERM and then KILL, and wait until its lock is free.
"""

EXAMPLES = r"""
- name: Keep the backup from starting during maintenance
  ops.cronlock.cron_guarded_control:
    name: backup
    action: pause
"""

RETURN = r"""
jobs:
  description: The entries of that name as they were found, as M(ops.cronlock.cron_guarded) describes its jobs.
  returned: success
  type: list
  elements: dict
rc:
  description: The guard's exit code. The job's output is in C(stdout) and C(stderr).
  returned: if O(action=run) found the job
  type: int
stopped:
  description: The pids that held the lock.
  returned: if O(action=stop) found the job
  type: list
  elements: int
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._tasks.control import control
from ..module_utils._tasks.results import run


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "required": True},
            "user": {"type": "str"},
            "action": {"type": "str", "required": True, "choices": ["pause", "resume", "run", "stop"]},
            "cron_files": {"type": "list", "elements": "path", "default": []},
        },
        supports_check_mode=True,
    )
    run(module, control)


if __name__ == "__main__":
    main()
