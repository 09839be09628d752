#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cronlock_control
short_description: Take one step of a playbook that controls jobs
version_added: 2.0.0
description:
  - The steps of the playbooks C(ops.cronlock.pause), C(resume), C(run_now), C(backfill), C(stop) and C(show). It reads
    their C(cronlock_*) variables, and what their earlier steps have registered.
  - In a play of your own, use M(ops.cronlock.cron_guarded_control).
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common.read_only
options:
  action:
    description: What the playbook does.
    type: str
    required: true
    choices: [pause, resume, run, backfill, stop, show]
  step:
    description: Which step to take. Only V(sum_up) prints anything, or fails.
    type: str
    required: true
    choices: [look, plan, act, wait, sum_up]
"""

EXAMPLES = r"""
- name: Find the jobs
  ops.cronlock.cronlock_control:
    action: pause
    step: look
  check_mode: true
  register: __cronlock_look
"""
