#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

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
  - It warns of a job that a guard harms, such as a scheduler that starts other tasks. To tell, it
    reads the job's scripts with the rights of its user, and never runs them.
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
        sign too. The whole command is inside the guard, pipes and redirections included.
      - A pipe has the exit code of its last command. To catch a failure earlier in it, begin with
        C(set -o pipefail;), and set C(SHELL) to bash in O(job_env).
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
    description: The day of the month, 1 to 31. V(L) is its last day, and V(LW) its last from Monday to Friday.
    type: raw
    aliases: [dom]
  month:
    description: The month, 1 to 12 or V(jan) to V(dec).
    type: raw
  weekday:
    description:
      - The day of the week, 0 to 7 or V(sun) to V(sat). Both 0 and 7 are Sunday.
      - V(5L) is the month's last Friday, and V(1#2) its second Monday.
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
        host and name for solo, and the name alone for cronlock. As a day, it picks from 1 to 28.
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
      - A change of guard, user, port or key is refused while the job runs, and while Redis cannot say whether it does.
    type: str
    choices: [solo, cronlock]
    default: solo
  port:
    description: For solo, use this port instead of an assigned one.
    type: raw
  port_range:
    description:
      - The ports to assign from. A job keeps the port that it has, even if the range changes.
      - A new job starts from a hash of its user and name, and takes the next port that no crontab names, that is not
        in use, and that C(/etc/services) does not list. Ephemeral ports are used last.
    type: raw
    default: 62000-64999
  key:
    description:
      - For cronlock, use this key instead of the job's name. Two jobs on a host may share a key only if both set it.
      - Of two that share a key and are due together, only one runs. To have them take turns, use O(lock_group).
      - A name that starts with a brace or a backslash gives a key with a backslash in front.
    type: str
  lease:
    description:
      - For cronlock, how long the lock outlives a host that falls silent. A duration, as in O(catch_up).
      - The default is half the schedule's shortest gap, but at least 60 seconds and at most an hour. With
        O(rerun_if_lost) it is 60 seconds.
    type: raw
  timeout:
    description:
      - Stop the job, and all that it started, after this long. A duration, as in O(catch_up). Each attempt has its own.
      - V(auto) stops it 10 seconds before its next scheduled time.
    type: raw
  timezone:
    description:
      - The zone that the schedule is read in, such as V(America/New_York), on any cron and in any host zone. The host
        must know it. Letter case does not matter. Not for V(@reboot).
      - A fixed time that daylight saving skips runs once, soon after the jump. One that it repeats runs once.
      - With this, O(catch_up), O(after) or a month end, the line's five fields only say when cron launches the guard,
        which decides whether the job is due.
    type: str
    version_added: 1.1.0
  catch_up:
    description:
      - Start a scheduled run up to this long late, if the host, cron or Redis was down, the job was paused, or its
        previous run was still going. Not for V(@reboot).
      - A duration is a number of seconds, or has units, as in V(90s), V(30m), V(6h), V(2d) and V(1h30m).
      - Only the latest scheduled time runs, once, within 5 minutes of its becoming possible. One from before the job
        was installed or enabled never runs by itself.
      - It starts late only if the records show that it has not run. If they may be incomplete, as after Redis has lost
        its data, its tick is left to a person.
    type: raw
    version_added: 1.1.0
  after:
    description:
      - The name, or a list of the names, of managed jobs on this host that it follows. They must have its O(guard).
      - A tick starts once the latest tick of each, at or before it, has succeeded, and within a minute of that. On a
        fleet, they may run on different hosts.
      - If that has not happened by the end of its O(catch_up), or with none by its next tick, the tick is C(blocked).
      - It must not be due earlier in the hour, day, week or month than they are. The same time is fine.
      - Only a run for a tick counts, so run a failed one again with C(cronctl run --tick) and C(--again).
      - If they have another user, this job's user gets an ACL to read their journal and history. For solo, that is
        refused on a file system without ACLs.
    type: raw
    version_added: 2.0.0
  rerun_if_lost:
    description:
      - If the host dies or the lease is lost in mid-run, start that run again. It needs O(catch_up), and a job that is
        safe to repeat.
      - It starts within a minute of the end of the lost run's lock, which for a fleet job is its O(lease).
      - A TERM to the guard, as at a shutdown, counts as a loss. A run that C(cronctl stop) ends does not start again.
      - A run that is lost 3 times counts as failed.
    type: bool
    default: false
    version_added: 1.1.0
  retries:
    description:
      - After a failure or a timeout, try up to so many more times, at most 100. The attempts share one lock and one
        record, and E(CRONLOCK_ATTEMPT) counts them from 1.
      - None starts after the next scheduled time, a stop, a signal to the guard or a lost lease, nor once the job is
        paused, disabled or removed.
    type: raw
    version_added: 1.1.0
  retry_delay:
    description: The wait before each of the O(retries), 30 seconds by default. A duration, as in O(catch_up).
    type: raw
    version_added: 1.1.0
  lock_group:
    description:
      - Jobs that name one group take turns, whatever their users and tasks. For solo that is on the host, and the group
        gets a port from O(port_range). For cronlock it is across the fleet.
      - A member waits until its next scheduled time or the end of its O(catch_up), and its tick is then C(missed). Its
        O(timeout) counts from its start, and it keeps the group between its attempts.
      - All members must have the same O(guard). Letter case does not matter.
    type: str
    version_added: 1.1.0
  release_on_exit:
    description:
      - End the lock with the command itself, and let what it left in the background live on. Not with
        O(lock_children).
    type: bool
    default: false
    version_added: 1.1.0
  output:
    description:
      - V(mail), the default, leaves the job's output to cron.
      - V(keep) also keeps the last 16 KB of each of the last 10 runs, and of the last failure, on the host that ran it.
        Only the job's user and root can read them, with C(cronctl output) or M(ops.cronlock.cron_guarded_info).
      - V(quiet) keeps the same, and passes that end to cron only if the run fails. A run by hand always shows it.
      - All attempts share one output. The files are not masked, never go to Redis, and stay when the job is removed.
      - With either, the job writes into a pipe and sees no terminal. What it redirects itself is not kept, and the
        order of two streams that go to different places is approximate. If the reader C(clk-o) is killed, the job gets
        SIGPIPE.
    type: str
    version_added: 1.1.0
  ping:
    description:
      - Tell a monitor of each run's start and end, and of a timeout, a lost lease, a stuck job, a taken port or a Redis
        that stays down. An ordinary skip sends nothing. A ping never delays the job or changes its exit code.
      - Give one http or https URL in the style of healthchecks, which gets C(/start), the exit code or C(/fail) added,
        and the end of any kept O(output) as its body. For another monitor, give a dictionary with any of C(start),
        C(success) and C(failure), each a URL that is fetched as it is, with GET.
      - A ping gets 3 attempts of 10 seconds, or one if the monitor refuses it, and leaves a line in syslog if it fails.
        It follows up to 5 redirects, never from https to http. A URL's C(user:password@) goes only to its own host.
      - HTTPS is checked against the system's authorities. E(SSL_CERT_FILE) and E(https_proxy) apply if the table sets
        them, as O(job_env) does not reach the guard.
      - V(false) or an empty string turns it off, also where a default has turned it on.
      - The URLs are secrets. They lie in a file that only the job's user can read, and the entry has only a switch. So
        a new URL counts as a change, but shows in no diff.
    type: raw
    version_added: 1.1.0
  replaces:
    description:
      - The name, or a list of the names, of entries that this job takes the place of. They may be managed, adopted, or
        written by M(ansible.builtin.cron), and in any table of the host. Use it to rename a job, or to move on from an
        adopted line.
      - The job keeps the line, the port and the pauses of the first, and the others are removed. It keeps that one's
        ledger too. A fleet job must set O(key) to the key of the entry that it replaces.
      - A name that the host lacks changes nothing, so the option can stay. An entry of another user goes only if it has
        the job's command, or a name that adoption made up.
    type: raw
    version_added: 1.1.0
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
    description:
      - Variables for the job. They show in the crontab and the process list, except those that look secret, such as
        C(PGPASSWORD), C(API_KEY) or a URL with a password. Those lie in a file that only the job's user can read, so a
        new value counts as a change, but shows in no diff. To be sure of that, end the name in C(_SECRET).
      - C(SHELL) also chooses the shell that runs O(job). C(MAILTO) does nothing here, as cron reads it only from the
        table, where M(ansible.builtin.cron) sets it with C(env=true).
    type: dict
  needs_env:
    description: The name of a variable, or a list. The job is refused on a host whose table does not set each.
    type: raw
    version_added: 2.0.0
  jobs:
    description:
      - Up to 10,000 jobs, applied in one run. Each takes the options of a single job, and the task's own options are
        their defaults.
      - Within a O(job_set), a name is one job, whose entry moves if its user or file changes. A change of both
        user and command counts as a move only with O(exclusive). Each move or removal that the task did not name is a
        warning.
    type: list
    elements: raw
  job_defaults:
    description:
      - More defaults for O(jobs), as one dictionary. They win over the task's own options, and a job's own value wins
        over both.
      - A default of either kind gives way where it cannot apply, as O(lease) does for solo and O(timezone) for
        V(@reboot).
      - A job turns off a default O(timezone), O(catch_up), O(retries), O(lock_group) or O(timeout) with V(false), V(0)
        or an empty string.
    type: dict
    version_added: 1.1.0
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
notes:
  - An existing line is taken over in place if it follows the job's C(#Ansible:) marker, or if it has no marker and has
    the job's user, command and schedule. The same line under other variables, or with input after a C(%), stays.
  - A task with a single O(name) moves an entry from another table only if it has the same user, command and schedule.
    Another set's entry of that name stays, unless it is just alike.
  - Debian cron takes 998 bytes of command, guard included, and 5,000 entries in a table.
  - On busybox crond, a C(#) in a command, O(cron_file), V(@reboot), weekday 7, a day of C(*/N), and a day together with
    a weekday are refused, because it reads them differently.
  - A user's table is checked against C(crontab -l) before and after it is written.
seealso:
  - module: ops.cronlock.cron_guarded_verify
  - module: ops.cronlock.cron_guarded_adopt
"""

EXAMPLES = r"""
- name: Dump the database every five minutes, one dump at a time
  ops.cronlock.cron_guarded:
    name: backup
    minute: "*/5"
    job: pg_dump -Fc -f /var/backups/app-$(date +%F).dump app

- name: Send the mailing once, from whichever host gets there first
  ops.cronlock.cron_guarded:
    name: mailer
    schedule: 0 8 * * *
    guard: cronlock
    job: /srv/app/bin/mail-customers

- name: Bill at 02:30 New York time, once, even if the fleet or Redis is down just then
  ops.cronlock.cron_guarded:
    name: billing
    schedule: 30 2 * * *
    timezone: America/New_York
    guard: cronlock
    catch_up: 6h
    timeout: 1h
    job: /srv/app/bin/bill

- name: Have the dump and the vacuum take turns, and try each up to three times
  ops.cronlock.cron_guarded:
    user: postgres
    lock_group: database
    retries: 2
    retry_delay: 5m
    jobs:
      - {name: dump, schedule: 0 3 * * *, job: pg_dump -Fc -f /var/backups/app.dump app}
      - {name: vacuum, schedule: 0 3 * * *, job: vacuumdb --all}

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
    schedule: {description: "Its own schedule, with each C(H) resolved.", type: str}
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
removed:
  description: The names of the jobs that the task removed.
  returned: success
  type: list
  elements: str
  version_added: 2.0.0
backup_file:
  description: The copy of the first crontab that changed.
  returned: if O(backup=true) and a crontab changed
  type: str
backup_files:
  description: For the path of each crontab that changed, the path of its copy.
  returned: if O(backup=true) and a crontab changed
  type: dict
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._model.options import JOB_SPEC
    from ..module_utils._module import RuntimeModule

    module = RuntimeModule(
        argument_spec={
            **JOB_SPEC,
            "jobs": {"type": "list", "elements": "raw"},
            "job_defaults": {"type": "dict"},
            "exclusive": {"type": "bool", "default": False},
            "job_set": {"type": "str", "default": "default"},
            "bin_dir": {"type": "path"},
            "check_lock": {"type": "bool", "default": False},
            "verify": {"type": "bool", "default": False},
        },
        required_one_of=[("name", "jobs")],
        mutually_exclusive=[("name", "jobs")],
        required_by={"job_defaults": "jobs"},
    )
    module.carry_out("apply.apply")


if __name__ == "__main__":
    main()
