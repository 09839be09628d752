#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cron_guarded_info
short_description: Report what each cron job on a host is doing
version_added: 1.0.0
description:
  - Returns every guarded job with its state, holder, last run, skips and next run, and lists the jobs
    that have no guard.
  - For a cronlock job, the holder and the runs are those of the whole fleet.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.cron_files
  - ops.cronlock._common.read_only
options:
  name:
    description: Report only jobs of this name.
    type: str
  history:
    description: How many past runs to return for each job. The guards keep about 1,100.
    type: int
    default: 10
  ticks:
    description: How many of each job's last ticks to return, with what became of each. It has up to 1,000.
    type: int
    default: 0
    version_added: 2.0.0
  ask_redis:
    description: If false, cronlock jobs are reported from this host's own records, with the state V(unknown).
    type: bool
    default: true
  verify:
    description: Also return the RV(problems) that M(ops.cronlock.cron_guarded_verify) would, without failing.
    type: bool
    default: false
  output:
    description:
      - Also return what jobs with C(output=keep) or C(output=quiet) last printed on this host.
      - Passwords are masked as in commands, but a job can print a secret in a form that no mask knows.
    type: bool
    default: false
    version_added: 1.1.0
  salt:
    description:
      - What the fingerprints of secret variables are made with. By default it is random, and the same for all the
        hosts of one run of Ansible.
    type: str
    version_added: 2.0.0
  forecast:
    description: Also return, for each line, what the playbook C(ops.cronlock.adopt) would do with it by default.
    type: bool
    default: false
    version_added: 1.1.0
"""

EXAMPLES = r"""
- name: Look at the jobs
  ops.cronlock.cron_guarded_info:
  register: cron

- name: Name those that are being skipped
  ansible.builtin.debug:
    msg: "{{ cron.jobs | selectattr('skips', '>', 0) | map(attribute='name') | list }}"
"""

RETURN = r"""
jobs:
  description:
    - The guarded jobs. Each has what M(ops.cronlock.cron_guarded) returns for it, and the following.
    - Times are in UTC, as in V(2026-03-01T08:00:00Z).
  returned: success
  type: list
  elements: dict
  contains:
    kind: {description: "V(managed), V(adopted) or V(hand_written).", type: str}
    job_set: {description: The set of a managed job., type: str}
    command: {description: The command without its guard., type: str}
    enabled: {description: "False if it is disabled, paused, or in a file that cron ignores.", type: bool}
    paused: {description: Whether it is paused., type: bool}
    pauses:
      description: Its pauses. One for the whole fleet also has C(scope), which is V(fleet), and C(by).
      type: list
      elements: dict
      version_added: 1.1.0
      contains:
        reason: {description: "Why, or empty.", type: str}
        since: {description: "When it began, or null for a pause from 1.0.0.", type: str}
    state:
      description:
        - V(ok), V(failing) or V(never_run), by its last run.
        - V(running), V(stuck), or V(waiting) for its group, its next attempt or its catch-up.
        - V(missed) if a tick over 2 minutes old did not run and will not be caught up. It holds until the next run.
        - V(lost) if its holder has been silent for 10 seconds, or vanished in mid-run.
        - V(paused), V(disabled), or V(unknown) if Redis or its records cannot be read, or have lost its latest tick.
      type: str
      version_added: 1.1.0
    state_reason:
      description: Why it has that state, for people. Its wording may change.
      type: str
      version_added: 1.1.0
    chdir:
      description: That option, or empty.
      type: str
      version_added: 2.0.0
    variables:
      description: What its table and its C(job_env) add to its environment. A secret has only a fingerprint.
      type: dict
      version_added: 2.0.0
    own_timezone:
      description: Its C(timezone) option, or empty if it follows cron's zone.
      type: str
      version_added: 1.1.0
    after:
      description: The names of the jobs that it follows.
      type: list
      elements: str
      version_added: 2.0.0
    catch_up:
      description: That option in seconds, or 0.
      type: float
      version_added: 1.1.0
    rerun_if_lost:
      description: That option.
      type: bool
      version_added: 1.1.0
    retries:
      description: That option.
      type: int
      version_added: 1.1.0
    retry_delay:
      description: That option in seconds.
      type: float
      version_added: 1.1.0
    lock_group:
      description: That option, or empty.
      type: str
      version_added: 1.1.0
    release_on_exit:
      description: That option.
      type: bool
      version_added: 1.1.0
    output:
      description: That option.
      type: str
      version_added: 1.1.0
    ping:
      description: Whether it pings a monitor. The URLs are never returned.
      type: bool
      version_added: 1.1.0
    last_output:
      description: The end of the output of its last run on this host, or null if none is kept.
      returned: if O(output=true)
      type: dict
      version_added: 1.1.0
      contains:
        outcome: {description: "As in RV(jobs[].last_run).", type: str}
        exit_code: {description: The guard's exit code., type: int}
        ended: {description: When the run ended., type: str}
        host: {description: Where it ran., type: str}
        text: {description: Control characters and bytes that are not UTF-8 are written as escapes., type: str}
        cut: {description: Whether the run printed more before this., type: bool}
    last_failure_output:
      description: Like RV(jobs[].last_output), for its last run on this host that did not succeed.
      returned: if O(output=true)
      type: dict
      version_added: 1.1.0
    packaged:
      description: Whether the line came with a package, or null if that cannot be told.
      returned: if O(forecast=true)
      type: bool
      version_added: 1.1.0
    adoption:
      description: What adoption would do with the line, or null if it is managed or adopted already.
      returned: if O(forecast=true)
      type: dict
      version_added: 1.1.0
      contains:
        taken: {description: Whether it would guard the line., type: bool}
        reason: {description: "Why it would leave the line, or empty.", type: str}
    running: {description: Whether a run of this job holds its lock., type: bool}
    holder: {description: "The C(pid), C(host), C(command) and C(age) in seconds of the run, or null.", type: dict}
    skips: {description: Runs skipped in a row for overlap., type: int}
    stuck: {description: Whether it is running and has reached its C(alert_after) skips., type: bool}
    last_run:
      description: The last launch that ran the job or failed to, or null. Skips do not count.
      type: dict
      contains:
        outcome:
          description:
            - V(ran), V(failed), V(timed_out), V(stopped), V(lock_lost), V(redis_down), V(port_taken) or V(missed).
            - In RV(jobs[].history) also V(skipped), V(ran_elsewhere), V(superseded) and V(waited).
            - The output of a run that is still going has V(running).
          type: str
        exit_code: {description: The guard's exit code., type: int}
        started: {description: When it started., type: str}
        ended: {description: When it ended., type: str}
        duration: {description: The seconds between those., type: float}
        host: {description: Where it was launched., type: str}
        count: {description: How many launches in a row this record stands for., type: int}
        attempts:
          description: How many times it started the job.
          type: int
          version_added: 1.1.0
        note:
          description: Why, where the outcome alone does not say.
          type: str
          version_added: 1.1.0
    last_success: {description: "When it last exited 0, or null.", type: str}
    history: {description: "Past runs, newest first, each like RV(jobs[].last_run).", type: list, elements: dict}
    ticks:
      description: The last times that it was due, oldest first.
      returned: if O(ticks) is over 0
      type: list
      elements: dict
      version_added: 2.0.0
      contains:
        tick: {description: That time as an epoch., type: int}
        time: {description: That time in UTC., type: str}
        outcome:
          description:
            - V(running), or V(waiting) if it may still start.
            - V(ran), V(failed), V(timed_out), V(stopped) or V(lost), by its latest run.
            - V(skipped), V(missed), V(paused), V(blocked) or V(superseded) if the job did not start.
            - V(unknown) if it may have started, and its records are lost or cannot be read.
          type: str
        reason: {description: "Why, for people, or empty. Its wording may change.", type: str}
        host: {description: "Where it was last launched, or null.", type: str}
        runs: {description: "Its runs, oldest first, each like RV(jobs[].last_run).", type: list, elements: dict}
    next_run: {description: "Its next scheduled time, or null.", type: str}
    timezone: {description: The zone that its schedule is read in., type: str}
    utc_offsets: {description: "That zone's offset in seconds, now and in half a year.", type: list, elements: int}
    redis: {description: "The address, database and prefix of its lock.", type: str, returned: for cronlock}
    redis_server: {description: That server's replication id., type: str, returned: for cronlock}
    redis_error: {description: "Why Redis could not be asked, if so.", type: str, returned: for cronlock}
    last_tick: {description: The scheduled time that was last claimed., type: str, returned: for cronlock}
unguarded:
  description:
    - The enabled jobs with no solo or cronlock lock. Each has C(name), C(user), C(schedule), C(command), C(file),
      C(line), C(enabled), C(next_run), C(timezone), C(utc_offsets) and C(uses_flock).
    - With O(forecast=true), each also has C(packaged) and C(adoption), as in RV(jobs).
  returned: success
  type: list
  elements: dict
problems:
  description: As M(ops.cronlock.cron_guarded_verify) returns them.
  returned: if O(verify=true)
  type: list
  elements: dict
host:
  description: The host.
  returned: success
  type: dict
  contains:
    name: {description: Its own name for itself., type: str}
    cron: {description: Which cron it has., type: str}
    clock: {description: Its time when the module began and ended., type: list, elements: float}
    clock_offset:
      description: The least and the most, in seconds, by which its clock is ahead of the controller's.
      type: list
      elements: float
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._module import RuntimeModule

    module = RuntimeModule(
        argument_spec={
            "name": {"type": "str"},
            "history": {"type": "int", "default": 10},
            "ticks": {"type": "int", "default": 0},
            "ask_redis": {"type": "bool", "default": True},
            "verify": {"type": "bool", "default": False},
            "output": {"type": "bool", "default": False},
            "forecast": {"type": "bool", "default": False},
            "salt": {"type": "str", "no_log": True},
            "cron_files": {"type": "list", "elements": "path", "default": []},
        },
    )
    module.carry_out("inspect.info")


if __name__ == "__main__":
    main()
