#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cron_guarded_control
short_description: Pause, resume, run or stop guarded jobs on a host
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
        goes on. V(resume) undoes that.
      - V(run) runs the entry as cron would, under its guard, and waits. It fails if the job fails, is already running,
        or has a tick that waits to be caught up.
      - V(stop) ends the run on this host with all that it started, by TERM and then KILL, and waits until its lock is
        free. No further attempt follows. It fails if a host that has fallen silent holds the lock.
    type: str
    required: true
    choices: [pause, resume, run, stop]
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
        cron is just starting counts, and so does one that waits for its group or its next attempt.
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
            "action": {"type": "str", "required": True, "choices": ["pause", "resume", "run", "stop"]},
            "reason": {"type": "str"},
            "wait": {"type": "raw"},
            "missed": {"type": "bool", "default": False},
            "cron_files": {"type": "list", "elements": "path", "default": []},
        },
    )
    module.carry_out("control.control")


if __name__ == "__main__":
    main()
