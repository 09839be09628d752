#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cronlock_host
short_description: Install the guards, write their config, apply jobs and verify them
version_added: 1.1.0
description:
  - The main step of the role C(ops.cronlock.cronlock). It does the work of M(ops.cronlock.cronlock_guards),
    M(ops.cronlock.cronlock_config) and M(ops.cronlock.cron_guarded) in one visit to the host, which is much quicker.
  - It checks each fleet job's lock, and verifies every crontab. Beside the values below, it returns those of
    M(ops.cronlock.cron_guarded).
  - The C(module_defaults) of M(ops.cronlock.cron_guarded) apply to its jobs.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.bin_dir
attributes:
  check_mode:
    description: Can predict changes without making them.
    support: full
  diff_mode:
    description: Shows the changes to crontabs.
    support: partial
    details: It shows none to the guards or their config.
options:
  step:
    description:
      - V(role) does the role's work. V(preview) only says what that would do to the host's lines, for a rollout.
        V(export) only returns the host's lines as jobs, for the playbook C(ops.cronlock.export).
      - What those two return is for M(ops.cronlock.cronlock_preflight) and M(ops.cronlock.cronlock_export) alone.
    type: str
    choices: [role, preview, export]
    default: role
    version_added: 2.0.0
  state:
    description:
      - V(absent) removes the jobs, then each guard that no crontab calls, and then the config file.
      - V(unguarded) does the same, but keeps the jobs, as plain lines that M(ansible.builtin.cron) recognises by their
        names. It changes nothing if plain cron would run any of them differently, and names each such job.
    type: str
    choices: [present, absent, unguarded]
    default: present
    version_added: 2.0.0
  jobs:
    description: As in M(ops.cronlock.cron_guarded). By default, those of the role's variables.
    type: list
    elements: raw
  spared:
    description: The names of jobs that O(exclusive) must not remove.
    type: list
    elements: str
    default: []
    version_added: 2.0.0
  job_defaults:
    description: As in M(ops.cronlock.cron_guarded).
    type: dict
  exclusive:
    description: As in M(ops.cronlock.cron_guarded).
    type: bool
    default: false
  job_set:
    description: As in M(ops.cronlock.cron_guarded).
    type: str
    default: default
  port_range:
    description: As in M(ops.cronlock.cron_guarded).
    type: raw
    default: 62000-64999
  alert_after:
    description: As in M(ops.cronlock.cron_guarded).
    type: raw
  metrics_dir:
    description: As in M(ops.cronlock.cron_guarded).
    type: path
  config:
    description: The config file, if one is to be written. No part of this option is logged or echoed.
    type: dict
    suboptions:
      path:
        description: The file. The default is where cronlock looks for it.
        type: path
      settings:
        description: As in M(ops.cronlock.cronlock_config).
        type: dict
        default: {}
      auth:
        description: The password for Redis. The default is the variable C(cronlock_redis_password).
        type: str
      sentinel_auth:
        description: The password for the sentinels. The default is the variable C(cronlock_redis_sentinel_password).
        type: str
      readers:
        description: Users who may read the password, besides root and those who have a cronlock job.
        type: list
        elements: str
        default: []
      overwrite:
        description: As in M(ops.cronlock.cronlock_config).
        type: bool
        default: false
      old_redis:
        description: As in M(ops.cronlock.cronlock_config). Empty is as if it were not given.
        type: str
        choices: ["", gone, same_data]
  can_supply:
    description:
      - If the host lacks one of these, the module stops once it has installed the guards, and returns RV(lacks).
      - V(service) is a cron that runs and starts at boot. V(venv) is redis-py in cronlock's own virtual environment.
    type: list
    elements: str
    choices: [cron, service, redis_py, venv]
    default: []
"""

EXAMPLES = r"""
- name: Set up a host that has cron and redis-py
  ops.cronlock.cronlock_host:
    config:
      settings: {host: redis.internal}
    jobs:
      - {name: billing, schedule: "0 3 * * *", guard: cronlock, job: /srv/bill}
"""

RETURN = r"""
lacks:
  description: Those of O(can_supply) that the host lacks. If there are any, no job was applied.
  returned: success
  type: list
  elements: str
host:
  description: What M(ops.cronlock.cronlock_guards) returns.
  returned: if the host lacks something
  type: dict
unguarded:
  description: The names of the jobs that had a guard until now.
  returned: if O(state=unguarded)
  type: list
  elements: str
  version_added: 2.0.0
jobs_changed:
  description: Whether applying the jobs changed anything, apart from the guards and their config.
  returned: if the jobs were applied
  type: bool
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python

STEPS = {"role": "role.set_up_host", "preview": "role.preview", "export": "export.export"}


def main() -> None:
    require_python()
    from ..module_utils._model.options import JOB_SPEC
    from ..module_utils._module import RuntimeModule

    config = {
        "path": {"type": "path"},
        "settings": {"type": "dict", "default": {}},
        # RuntimeModule hides these. With no_log, Ansible would also blot them out of every job's name and command.
        "auth": {"type": "str", "no_log": False},
        "sentinel_auth": {"type": "str", "no_log": False},
        "readers": {"type": "list", "elements": "str", "default": []},
        "overwrite": {"type": "bool", "default": False},
        "old_redis": {"type": "str", "choices": ["", "gone", "same_data"]},
    }
    module = RuntimeModule(
        argument_spec={
            "step": {"type": "str", "choices": list(STEPS), "default": "role"},
            "state": {"type": "str", "choices": ["present", "absent", "unguarded"], "default": "present"},
            "jobs": {"type": "list", "elements": "raw"},
            "spared": {"type": "list", "elements": "str", "default": []},
            "job_defaults": {"type": "dict"},
            "exclusive": {"type": "bool", "default": False},
            "job_set": {"type": "str", "default": "default"},
            "bin_dir": {"type": "path"},
            **{name: JOB_SPEC[name] for name in ("port_range", "alert_after", "metrics_dir")},
            "config": {"type": "dict", "options": config},
            "can_supply": {
                "type": "list",
                "elements": "str",
                "choices": ["cron", "service", "redis_py", "venv"],
                "default": [],
            },
        },
    )
    module.carry_out(STEPS[module.params["step"]])


if __name__ == "__main__":
    main()
