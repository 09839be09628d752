#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cron_guarded
short_description: Manage cron jobs that cannot overlap
version_added: 1.0.0
description:
  - Writes crontab entries that run inside a guard, and installs or upgrades the guards.
  - With O(guard=solo), a job never overlaps itself on its host. With O(guard=cronlock), it runs once for each
    scheduled time across all hosts that share a Redis.
  - Changing M(ansible.builtin.cron) to this module in a task guards that job in place. Changing it back undoes that.
  - If any job is refused, no crontab changes.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.bin_dir
  - ops.cronlock._common.records
attributes:
  check_mode:
    description: Can predict changes without making them.
    support: full
  diff_mode:
    description: Shows each crontab before and after, with what looks like a password hidden.
    support: full
options:
  name:
    description:
      - The job's name, by which later runs find its entry. Either this or O(jobs) is required.
    type: str
  job:
    description:
      - The command, on one line. Required if O(state=present).
      - It means what it would mean typed into the crontab's shell. A C(%) needs no escaping, and C(\\%) is a percent
        sign too.
    type: str
    aliases: [value]
  user:
    description: Whose job it is. The default is the user that the task runs as. Required with O(cron_file).
    type: str
  state:
    description: Whether the entry should exist.
    type: str
    choices: [present, absent]
    default: present
  minute:
    description:
      - The minute, 0 to 59. Like each time field, it defaults to V(*), and takes lists, ranges, steps and the forms
        of C(H) that O(schedule) describes.
    type: raw
  hour:
    description: The hour, 0 to 23.
    type: raw
  day:
    description: The day of the month, 1 to 31.
    type: raw
    aliases: [dom]
  month:
    description: The month, 1 to 12 or V(jan) to V(dec).
    type: raw
  weekday:
    description: The day of the week, 0 to 7 or V(sun) to V(sat). Both 0 and 7 are Sunday.
    type: raw
    aliases: [dow]
  special_time:
    description:
      - In place of the time fields, one of V(reboot), V(yearly), V(annually), V(monthly), V(weekly), V(daily) and
        V(hourly).
    type: str
  schedule:
    description:
      - In place of the time fields, all five in one string, or a word such as V(@daily).
      - C(H), C(H/15) and C(H(0-7\)) stand for a value that a stable hash picks, which spreads jobs out. It hashes the
        host and name for solo, and the name alone for cronlock.
    type: str
  cron_file:
    description:
      - Use this file instead of the user's crontab. A relative name is in C(/etc/cron.d).
      - The file is deleted when nothing is left in it.
    type: path
  disabled:
    description: Keep the entry and its port, but comment it out.
    type: bool
    default: false
  backup:
    description: Copy each crontab before changing it.
    type: bool
    default: false
  env:
    description: Refused if true. Set a crontab's variables with M(ansible.builtin.cron), or use O(job_env).
    type: bool
    default: false
  guard:
    description:
      - V(solo) locks a loopback port. V(cronlock) locks a key in the Redis that C(/etc/cronlock.conf) names, and
        needs redis-py on the host.
      - A change of guard, user, port or key is refused while the job runs.
    type: str
    choices: [solo, cronlock]
    default: solo
  port:
    description: For solo, use this port instead of an assigned one.
    type: raw
  port_range:
    description: The ports to assign from. A job keeps the port that it has, even if the range changes.
    type: raw
    default: 62000-64999
  key:
    description:
      - For cronlock, use this key instead of the job's name. Two jobs on a host may share a key only if both set it.
    type: str
  lease:
    description:
      - For cronlock, the seconds for which the lock outlives a host that falls silent.
      - The default is half the schedule's shortest gap, but at least 60 and at most 3600.
    type: raw
  timeout:
    description:
      - Stop the job, and all that it started, after this many seconds. V(auto) stops it 10 seconds before its next
        scheduled time.
    type: raw
  lock_children:
    description:
      - If false, the lock lasts until the job's process group is empty, so a service that the job restarts does not
        block it. If true, a daemon that the job leaves behind keeps the lock too.
    type: bool
    default: false
  chdir:
    description: The folder to run the job in. A leading C(~) is the home of the job's user.
    type: str
  job_env:
    description: Variables for the job. They show in the crontab and the process list, so they must not be secrets.
    type: dict
  jobs:
    description:
      - Up to 10,000 jobs, applied in one run. Each takes the options of a single job, and the task's own options are
        their defaults.
      - Within a O(job_set), a name is one job, whose entry moves if its user or file changes. A change of both
        user and command counts as a move only with O(exclusive).
    type: list
    elements: raw
  exclusive:
    description:
      - With O(jobs), remove every other entry of this O(job_set), from every crontab. Adopted lines always stay.
    type: bool
    default: false
  job_set:
    description: A label on each entry, so that two roles that use O(exclusive) leave each other's jobs alone.
    type: str
    default: default
  check_lock:
    description: Before writing a cronlock entry, take and release a lock in Redis as the job's user.
    type: bool
    default: false
  verify:
    description:
      - Afterwards, do what M(ops.cronlock.cron_guarded_verify) does, which saves a task. The changes stay even if
        that fails.
    type: bool
    default: false
seealso:
  - module: ops.cronlock.cron_guarded_verify
  - module: ops.cronlock.cron_guarded_adopt
"""

EXAMPLES = r"""
- name: Dump the database every five minutes, one dump at a time
  ops.cronlock.cron_guarded:
    name: backup
    minute: "*/5"
    job: pg_dump app | gzip > /var/backups/app-$(date +%F).gz

- name: Send the mailing once, from whichever host gets there first
  ops.cronlock.cron_guarded:
    name: mailer
    schedule: 0 8 * * *
    guard: cronlock
    job: /srv/app/bin/mail-customers

- name: Keep exactly these jobs
  ops.cronlock.cron_guarded:
    job_set: app
    exclusive: true
    cron_file: app
    user: www-data
    jobs:
      - {name: queue, schedule: "* * * * *", timeout: auto, chdir: /srv/app, job: bin/drain-queue}
      - {name: sitemap, schedule: H H(0-5) * * *, job: /srv/app/bin/sitemap}
"""

RETURN = r"""
jobs:
  description: The task's entries that are present, in the order given.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The job's name., type: str}
    user: {description: Whose job it is., type: str}
    guard: {description: V(solo) or V(cronlock)., type: str}
    port: {description: Its port., type: int, returned: for solo}
    key: {description: "Its key, without the prefix.", type: str, returned: for cronlock}
    schedule: {description: "Its schedule, with each C(H) resolved.", type: str}
    file: {description: The path of its crontab., type: str}
    line: {description: "Its line number; in a user's crontab, as C(crontab -l) counts.", type: int}
    entry: {description: The text of that line., type: str}
problems:
  description: As M(ops.cronlock.cron_guarded_verify) returns them.
  returned: if O(verify=true)
  type: list
  elements: dict
cron_file:
  description: The O(cron_file) that was given.
  returned: if one was given
  type: str
backup_file:
  description: The copy of the first crontab that changed.
  returned: if O(backup=true) and a crontab changed
  type: str
backup_files:
  description: For the path of each crontab that changed, the path of its copy.
  returned: if O(backup=true) and a crontab changed
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._tasks.apply import apply
from ..module_utils._tasks.results import run


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str"},
            "job": {"type": "str", "aliases": ["value"]},
            "user": {"type": "str"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "minute": {"type": "raw"},
            "hour": {"type": "raw"},
            "day": {"type": "raw", "aliases": ["dom"]},
            "month": {"type": "raw"},
            "weekday": {"type": "raw", "aliases": ["dow"]},
            "special_time": {"type": "str"},
            "schedule": {"type": "str"},
            "cron_file": {"type": "path"},
            "disabled": {"type": "bool", "default": False},
            "backup": {"type": "bool", "default": False},
            "env": {"type": "bool", "default": False},
            "guard": {"type": "str", "choices": ["solo", "cronlock"], "default": "solo"},
            "port": {"type": "raw"},
            "port_range": {"type": "raw", "default": "62000-64999"},
            "key": {"type": "str", "no_log": False},
            "lease": {"type": "raw"},
            "timeout": {"type": "raw"},
            "lock_children": {"type": "bool", "default": False},
            "chdir": {"type": "str"},
            "job_env": {"type": "dict"},
            "alert_after": {"type": "raw"},
            "metrics_dir": {"type": "path"},
            "jobs": {"type": "list", "elements": "raw"},
            "exclusive": {"type": "bool", "default": False},
            "job_set": {"type": "str", "default": "default"},
            "bin_dir": {"type": "path"},
            "check_lock": {"type": "bool", "default": False},
            "verify": {"type": "bool", "default": False},
        },
        required_one_of=[("name", "jobs")],
        mutually_exclusive=[("name", "jobs")],
        supports_check_mode=True,
    )
    run(module, apply)


if __name__ == "__main__":
    main()
