#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cron_guarded_adopt
short_description: Guard the lines that a crontab already has
version_added: 1.0.0
description:
  - Wraps existing lines in a guard, in place. Each keeps its schedule, user, variables and meaning, C(%) included.
  - A hand-written solo or cronlock line keeps its guard and its port or key. Comments and disabled lines stay.
  - A new lock ends with the line's command, unless the line has a C(&). What a script leaves running lives on.
  - A leading C(sleep 30;) stays in front of the guard, and lines that differ only in it share a lock.
  - A line that cannot be adopted safely, that a guard would harm, or that uses C(flock), stays as it is and is
    reported. To tell, the module reads the line's scripts with the rights of its user, and never runs them.
author: The ops.cronlock maintainers (!UNKNOWN)
notes:
  - It recognises the dispatchers of Laravel, Crunz, Symfony's ScheduleBundle, Magento 2, CodeIgniter, Yii and Moodle.
    It reads three levels of shell scripts for them, and the first 512 KiB of each, but none whose path only a shell
    can work out.
  - It recognises by their comments what whenever, Magento, Puppet, Chef, Salt and django-crontab write, and files in
    C(/etc/cron.d) that say that Ansible manages them.
  - It also leaves a line that cron does not run, that would become too long, or whose own guard covers only a part
    and cannot be widened, and the table of a user whom Debian's C(cron.allow) or C(cron.deny) bars.
  - cronlock takes no lines that differ only in a leading sleep, nor a sleep that may last until the next tick. With
    O(metrics_dir), a line that sleeps for over 5 minutes is left. A random sleep stays inside the guard.
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.bin_dir
  - ops.cronlock._common.records
attributes:
  check_mode:
    description: Can predict changes without making them.
    support: full
  diff_mode:
    description: Shows the crontab before and after, with what looks like a password hidden.
    support: full
options:
  user:
    description:
      - Whose crontab to work on. The default is the user that the task runs as.
      - With O(cron_file), only this user's lines are taken.
    type: str
  cron_file:
    description: Work on this file instead. A relative name is in C(/etc/cron.d).
    type: path
  all_tables:
    description:
      - Work on every user's crontab, and on the files in C(/etc/cron.d) that no package owns. O(user) then limits
        it to one user's lines. What is left is returned, and draws no warning or failure.
      - With O(state=absent), restore the adopted lines of every table, whichever task adopted them.
    type: bool
    default: false
    version_added: 1.1.0
  match:
    description:
      - A Python regular expression. Only lines that contain a match are taken, or jobs whose name does.
      - It is tried on each line as it was before adoption.
    type: str
  state:
    description: V(absent) gives back the original lines, byte for byte.
    type: str
    choices: [present, absent]
    default: present
  guard:
    description:
      - The guard for lines that have none; V(solo) if it is left out. With V(cronlock), lines with the same user and
        command on different hosts become one fleet job.
      - A line that was adopted under the other guard stays so, and is reported. If that is true of every matching
        line, the task fails. Restore such lines first.
    type: str
    choices: [solo, cronlock]
  port_range:
    description: The ports to assign from.
    type: raw
    default: 62000-64999
  backup:
    description: Copy the crontab before changing it.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Guard everything in root's crontab
  ops.cronlock.cron_guarded_adopt:
    user: root

- name: Guard the backup lines of one file
  ops.cronlock.cron_guarded_adopt:
    cron_file: legacy
    match: backup|rsync

- name: Undo that
  ops.cronlock.cron_guarded_adopt:
    cron_file: legacy
    state: absent
"""

RETURN = r"""
jobs:
  description: The matching lines that are now adopted, as M(ops.cronlock.cron_guarded) describes its jobs.
  returned: success
  type: list
  elements: dict
skipped_lines:
  description: The matching lines that were left as they are.
  returned: success
  type: list
  elements: dict
  contains:
    user: {description: Whose job it is., type: str}
    schedule: {description: Its schedule., type: str}
    command: {description: Its command., type: str}
    file: {description: The path of its crontab., type: str}
    line: {description: Its line number., type: int}
    reason: {description: "Why, and what to do.", type: str}
backup_file:
  description: The copy of the crontab.
  returned: if O(backup=true) and the crontab changed, without O(all_tables)
  type: str
backup_files:
  description: With O(backup=true), the copy of each crontab that changed, by the crontab's path.
  returned: if O(all_tables=true)
  type: dict
  version_added: 1.1.0
changed_lines:
  description: The lines that this task adopted or restored, each with a C(name) in place of a skipped line's reason.
  returned: if O(all_tables=true)
  type: list
  elements: dict
  version_added: 1.1.0
skipped_tables:
  description: The tables that have a matching line and were left whole, each with its C(file) and the C(reason).
  returned: if O(all_tables=true)
  type: list
  elements: dict
  version_added: 1.1.0
unreadable:
  description: What could not be read, and why.
  returned: if O(all_tables=true)
  type: list
  elements: str
  version_added: 1.1.0
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._module import RuntimeModule

    module = RuntimeModule(
        argument_spec={
            "user": {"type": "str"},
            "cron_file": {"type": "path"},
            "all_tables": {"type": "bool", "default": False},
            "match": {"type": "str"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "guard": {"type": "str", "choices": ["solo", "cronlock"]},
            "port_range": {"type": "raw", "default": "62000-64999"},
            "backup": {"type": "bool", "default": False},
            "alert_after": {"type": "raw"},
            "metrics_dir": {"type": "path"},
            "bin_dir": {"type": "path"},
        },
    )
    module.carry_out("adopt.adopt")


if __name__ == "__main__":
    main()
