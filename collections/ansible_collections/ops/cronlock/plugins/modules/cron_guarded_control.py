#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cron_guarded_control
short_description: Pause, resume, run, backfill or stop guarded jobs on a host
version_added: 1.0.0
description:
  - Acts on managed and adopted jobs. On a host that has no such job it does nothing.
  - The playbooks C(ops.cronlock.pause), C(resume), C(run_now), C(backfill) and C(stop) do this across a fleet.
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
    description: The job's name. Give one of this, O(names), O(job_set) and O(all).
    type: str
  names:
    description: The names of the jobs to pause or resume.
    type: list
    elements: str
    version_added: 1.1.0
  job_set:
    description: Pause or resume every job of this set.
    type: str
    version_added: 1.1.0
  all:
    description: Pause or resume every managed and adopted job.
    type: bool
    default: false
    version_added: 1.1.0
  user:
    description: Act only on this user's jobs.
    type: str
  action:
    description:
      - V(pause) comments the entry out, in a way that M(ops.cronlock.cron_guarded) preserves. A run that is going
        goes on, but no further attempt starts, nor a run that waits for its group. V(resume) undoes that.
      - V(run) runs the entry as cron would, under its guard, and waits. It fails if the job fails or is running.
        Without O(tick) or O(missed), it also fails if a tick waits to be caught up, or if the command uses
        E(CRONLOCK_TICK) with no default.
      - V(backfill) runs each C(missed), C(paused) or C(blocked) tick from O(since) on, oldest first, one at a time. It
        stops at the first failure, and can be repeated. In check mode, RV(ticks) lists them.
      - V(stop) ends the run on this host with all that it started, by TERM and then KILL, and waits until its lock is
        free. No further attempt follows. It finds a job that has been removed too.
    type: str
    required: true
    choices: [pause, resume, run, backfill, stop]
  scope:
    description:
      - With V(fleet), a fleet job is paused or resumed in Redis, for every host that has it or will have it.
      - If Redis does not answer, the task fails, and the job is paused on this host all the same.
      - The default is V(host).
    type: str
    choices: [host, fleet]
    version_added: 2.0.0
  reason:
    description:
      - Why the jobs are paused, in up to 200 characters. It stands in the crontab, and is shown with the pause's age.
      - A job has one pause for each reason, in any letter case, and stays paused while any is left.
      - With O(action=resume), lift only the pauses with this reason. Without it, all are lifted.
    type: str
    version_added: 1.1.0
  wait:
    description:
      - With O(action=pause), wait up to this long, such as V(90) or V(10m), until the jobs' runs have ended. A run that
        cron is just starting counts.
      - If the time runs out, or Redis cannot tell by then, the task fails and the jobs stay paused.
      - For fleet jobs, pause on every host in one task, and wait in a second, as C(ops.cronlock.pause) does.
      - Check mode does not wait.
    type: raw
    version_added: 1.1.0
  missed:
    description:
      - With O(action=run), run the latest tick that is missed or waits to be caught up, once, as that tick.
      - Fails if there is none.
    type: bool
    default: false
    version_added: 1.1.0
  tick:
    description:
      - With O(action=run), run this past tick, as that tick. Only the latest tick pings the monitor.
      - Give C(2027-01-14 02:30) in the job's zone, a date that has one tick, or seconds since 1970.
    type: raw
    version_added: 2.0.0
  again:
    description: Run O(tick) even if it has started, may have, is C(superseded), or the job that it follows has not run.
    type: bool
    default: false
    version_added: 2.0.0
  since:
    description: Where a backfill begins, written as O(tick) is.
    type: raw
    version_added: 2.0.0
  until:
    description: Where it ends. A date stands for all of that day. The default is now.
    type: raw
    version_added: 2.0.0
  failed:
    description: Let a backfill also run the ticks that started and did not succeed.
    type: bool
    default: false
    version_added: 2.0.0
  force:
    description:
      - With O(action=stop), also end another host's hold on a fleet job, within 10 s. Without it, the task fails if
        that host has fallen silent.
      - A host that is alive, but cut off from Redis, does not hear of it and runs on. So make sure that it is gone.
    type: bool
    default: false
    version_added: 2.0.0
"""

EXAMPLES = r"""
- name: Keep the backup from starting during maintenance
  ops.cronlock.cron_guarded_control:
    name: backup
    action: pause

- name: Let every run end before a deploy
  ops.cronlock.cron_guarded_control:
    all: true
    action: pause
    reason: deploy
    wait: 10m

- name: Go on after it, but for jobs that were paused for another reason
  ops.cronlock.cron_guarded_control:
    all: true
    action: resume
    reason: deploy

- name: Make up for the billing run that was missed
  ops.cronlock.cron_guarded_control:
    name: billing
    action: run
    missed: true

- name: Bill a day again that failed
  ops.cronlock.cron_guarded_control:
    name: billing
    action: run
    tick: 2027-01-14
    again: true
  run_once: true

- name: Bill each day that was missed since then
  ops.cronlock.cron_guarded_control:
    name: billing
    action: backfill
    since: 2027-01-14
  run_once: true
"""

RETURN = r"""
jobs:
  description: The chosen entries as they were found, as M(ops.cronlock.cron_guarded) describes its jobs.
  returned: success
  type: list
  elements: dict
unmatched:
  description: Those of O(name) or O(names) that no job on this host has.
  returned: success
  type: list
  elements: str
  version_added: 1.1.0
unfinished:
  description: The names of the jobs that were running, or might have been, when the wait ran out.
  returned: if the task waited
  type: list
  elements: str
  version_added: 1.1.0
rc:
  description: The guard's exit code. The job's output is in C(stdout) and C(stderr).
  returned: if O(action=run) found the job
  type: int
waiting_tick:
  description: The tick that waits to be caught up, in seconds since 1970.
  returned: if O(action=run) was refused for it
  type: int
  version_added: 1.1.0
stopped:
  description: The pids that held the lock.
  returned: if O(action=stop) found the job
  type: list
  elements: int
freed_from:
  description: The host whose hold on the lock was ended.
  returned: if O(force) ended one
  type: str
  version_added: 2.0.0
running_on:
  description: Another host, on which the job is still running.
  returned: if O(action=stop) found one
  type: str
  version_added: 2.0.0
tick:
  description: The tick that needs O(again), in seconds since 1970.
  returned: if O(action=run) was refused for it
  type: int
  version_added: 2.0.0
ticks:
  description: Those that were run, as M(ops.cronlock.cron_guarded_info) describes them, each with its C(local_time).
  returned: if O(action=run) or O(action=backfill) found the job
  type: list
  elements: dict
  version_added: 2.0.0
catching_up:
  description: The C(name) and C(tick) of each job that will now run a tick late.
  returned: if O(action=resume)
  type: list
  elements: dict
  version_added: 2.0.0
fleet:
  description: The names of the jobs for which Redis took the pause or the resume.
  returned: if O(scope=fleet)
  type: list
  elements: str
  version_added: 2.0.0
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._module import RuntimeModule

    module = RuntimeModule(
        argument_spec={
            "name": {"type": "str"},
            "names": {"type": "list", "elements": "str"},
            "job_set": {"type": "str"},
            "all": {"type": "bool", "default": False},
            "user": {"type": "str"},
            "action": {"type": "str", "required": True, "choices": ["pause", "resume", "run", "backfill", "stop"]},
            "scope": {"type": "str", "choices": ["host", "fleet"]},
            "reason": {"type": "str"},
            "wait": {"type": "raw"},
            **{name: {"type": "raw"} for name in ("tick", "since", "until")},
            **{name: {"type": "bool", "default": False} for name in ("missed", "again", "failed", "force")},
            "cron_files": {"type": "list", "elements": "path", "default": []},
        },
    )
    module.carry_out("control.control")


if __name__ == "__main__":
    main()
