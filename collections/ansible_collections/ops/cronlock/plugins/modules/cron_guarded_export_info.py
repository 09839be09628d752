#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cron_guarded_export_info
short_description: Describe a host's cron lines as managed jobs
version_added: 1.1.0
description:
  - The first step of the playbook C(ops.cronlock.export). M(ops.cronlock.cronlock_export) writes down its answers.
  - It takes adopted lines, and those that adoption would take from users' crontabs and from the files in
    C(/etc/cron.d) that no package owns.
  - A line becomes a job only if a rehearsal shows that the job would take its place, with the same meaning and lock.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.read_only
  - ops.cronlock._common.bin_dir
"""

EXAMPLES = r"""
- name: Turn this host's lines into jobs
  ops.cronlock.cron_guarded_export_info:
  register: lines
"""

RETURN = r"""
jobs:
  description: The lines that can become jobs.
  returned: success
  type: list
  elements: dict
  contains:
    options:
      description: Those of M(ops.cronlock.cron_guarded). There is a name only if the line has Ansible's marker.
      type: dict
    stem: {description: A name that says what it does., type: str}
    details: {description: Words to tell it from other jobs of that name., type: list, elements: str}
    table: {description: Its crontab., type: str}
    variables: {description: The variables that a new host's table needs too. A secret's value is null., type: dict}
skipped_lines:
  description: The lines that cannot. Their commands may hold secrets, and are not returned.
  returned: success
  type: list
  elements: dict
  contains:
    label: {description: "Its name, or what it does.", type: str}
    where: {description: Its crontab and line., type: str}
    reason: {description: "Why, and what to do.", type: str}
skipped_tables:
  description: The crontabs whose unadopted lines were not looked at, each with its C(table) and C(reason).
  returned: success
  type: list
  elements: dict
names: {description: The names that the host's entries and markers have., returned: success, type: list, elements: str}
unreadable: {description: "What had to be left out, and why.", returned: success, type: list, elements: str}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._tasks.export import export
    from ..module_utils._tasks.results import run

    run(AnsibleModule(argument_spec={"bin_dir": {"type": "path"}}, supports_check_mode=True), export)


if __name__ == "__main__":
    main()
