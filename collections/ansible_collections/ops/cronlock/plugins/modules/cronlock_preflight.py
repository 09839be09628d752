#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cronlock_preflight
short_description: Warn where a rollout would leave a fleet job unguarded
version_added: 1.0.0
description:
  - The playbook C(ops.cronlock.rollout) calls it before it changes any host. It runs on the controller, and compares
    each host's C(cronlock_jobs) with the lines that the hosts have now.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common.read_only
options:
  registered:
    description:
      - The name of the variable in which each host registered M(ops.cronlock.cronlock_host) with
        O(ops.cronlock.cronlock_host#module:step=preview).
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Plan the role on each host, and change nothing
  ops.cronlock.cronlock_host:
    step: preview
  register: preview
  ignore_unreachable: true

- name: Say where a fleet job would stay unguarded
  ops.cronlock.cronlock_preflight:
    registered: preview
  run_once: true
"""

RETURN = r"""
gaps: {description: The warnings., returned: always, type: list, elements: str}
"""
