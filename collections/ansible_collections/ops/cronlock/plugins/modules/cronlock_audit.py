#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cronlock_audit
short_description: Compare the cron jobs of a play's hosts, and write a report
version_added: 1.0.0
description:
  - The last step of the playbook C(ops.cronlock.audit). It runs on the controller, and fails if it finds an error.
  - The page shows up to ten of each job's ticks, if the hosts were asked with
    O(ops.cronlock.cron_guarded_info#module:ticks=10), and otherwise its runs. It shows the output of a job's
    last failure if they were asked with O(ops.cronlock.cron_guarded_info#module:output=true).
  - It shows what adoption would do, and candidates for a fleet job, if they were asked with
    O(ops.cronlock.cron_guarded_info#module:forecast=true).
author: The ops.cronlock maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Writes its report in check mode too.
    support: full
  diff_mode:
    description: It shows no diff.
    support: none
options:
  registered:
    description: The name of the variable in which each host registered M(ops.cronlock.cron_guarded_info).
    type: str
    required: true
  dest:
    description: The path of the report on the controller, to which C(.json) and C(.html) are added.
    type: path
    required: true
  max_skew:
    description: By how many seconds a host's clock may differ from the others' without a warning.
    type: float
    default: 5
  inventory:
    description:
      - Compare each host's jobs with its C(cronlock_jobs), and with its other lists if it has C(cronlock_merge_jobs).
        A listed job that the host lacks is an error. A job of its C(cronlock_job_set) that is not listed is a warning.
      - Only variables of the inventory and extra variables count. A host that has no list is not compared.
      - Each host must have been asked for all its jobs. The playbook sets this, unless C(cronlock_audit_inventory) is
        false.
    type: bool
    default: false
    version_added: 2.0.0
"""

EXAMPLES = r"""
- name: Look at each host
  ops.cronlock.cron_guarded_info:
    verify: true
  register: cron
  ignore_unreachable: true

- name: Compare them
  ops.cronlock.cronlock_audit:
    registered: cron
    dest: /tmp/cron-report
  run_once: true
"""

RETURN = r"""
problems:
  description:
    - Each with its C(severity), C(kind), C(message) and C(hosts), errors first. Besides the following, the kinds are
      those of M(ops.cronlock.cron_guarded_verify).
    - Errors are V(unreachable), V(redis_down), V(missed), V(lost), V(not_applied) for a job of the inventory that a
      host lacks, and V(unguarded_somewhere) for a fleet job that a host has outside cronlock.
    - Where hosts disagree about a fleet job, the error ends in C(_differs), after C(key), C(redis), C(schedule),
      C(timezone), C(command), C(variables), C(after), C(chdir), C(catch_up), C(rerun_if_lost), C(retries),
      C(retry_delay), C(lock_group) or C(release_on_exit).
    - Warnings are V(failing), V(single_host), V(unlisted), V(unknown), V(unverified) and V(clock_skew). A skew over
      300 seconds, on a host with fleet jobs, is an error.
  returned: always
  type: list
  elements: dict
unreachable_hosts: {description: The hosts that gave no answer., returned: always, type: list, elements: str}
files: {description: The paths of the JSON file and the page., returned: always, type: list, elements: str}
"""
