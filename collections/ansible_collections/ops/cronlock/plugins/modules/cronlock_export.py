#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cronlock_export
short_description: Write the cron lines of a play's hosts as the role's variables
version_added: 1.1.0
description:
  - The last step of the playbook C(ops.cronlock.export). It runs on the controller, and writes C(group_vars) for jobs
    that every host of a group has, and C(host_vars) for the rest.
  - It only adds files. A line that has a job in the inventory, or in an earlier export to that folder, is passed over.
  - If a host did not answer, it exports the others, and then fails.
author: The ops.cronlock maintainers (!UNKNOWN)
notes:
  - A job goes to the largest group whose hosts all have it, and so to any host that joins later. A group with a host
    that did not answer gets nothing.
  - A job is named after the program that does its work, and a line of M(ansible.builtin.cron) keeps its name. Remove
    that line's task, which would unguard it again.
  - An adopted line gives a job with C(replaces). Any other job without a stock name finds its line by its schedule and
    command, so roll it out before you change those. C(cronlock_job_defaults) apply to exported jobs too.
  - A table's variables and C(SHELL) become C(job_env), and C(CRON_TZ) becomes C(timezone). C(MAILTO) and variables that
    look secret or are too long stay in the table, and the file begins with the tasks that set them.
  - A hand-written guard becomes options. C(release_on_exit) and C(lock_children) keep the time at which a line's lock
    ends.
  - It leaves what adoption leaves, a command that seems to hold a secret or a monitor's URL, input after a bare C(%),
    several lines on one lock, a leading sleep, an adopted line in C(/etc/crontab), and a schedule that
    M(ops.cronlock.cron_guarded) refuses.
  - Ansible does not read C(group_vars/web.yml) once there is a folder C(group_vars/web), so the export refuses to make
    such a folder. If you copy its files by hand, move that file into the folder too.
attributes:
  check_mode:
    description: Says what it would write, and writes nothing.
    support: full
  diff_mode:
    description: Shows the new files.
    support: full
options:
  registered:
    description:
      - The name of the variable in which each host registered M(ops.cronlock.cronlock_host) with
        O(ops.cronlock.cronlock_host#module:step=export).
    type: str
    required: true
  dest:
    description: The folder on the controller.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Turn each host's lines into jobs
  ops.cronlock.cronlock_host:
    step: export
  register: lines
  ignore_unreachable: true

- name: Write them down
  ops.cronlock.cronlock_export:
    registered: lines
    dest: inventory
  run_once: true
"""

RETURN = r"""
files: {description: The paths of the new files., returned: success, type: list, elements: str}
skipped_lines:
  description: The lines that cannot become jobs, each with its C(host), C(label), C(where) and C(reason).
  returned: success
  type: list
  elements: dict
unreachable_hosts: {description: The hosts that gave no answer., returned: once written, type: list, elements: str}
"""
