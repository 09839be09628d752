#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cronlock_adoption
short_description: Sum up what adoption took and left across a fleet
version_added: 1.1.0
description:
  - The last step of the playbook C(ops.cronlock.adopt). It runs on the controller, and prints each line once, under
    the hosts that have it.
  - It fails if adoption failed on a host, or a host did not answer.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common.read_only
options:
  registered:
    description:
      - The name of the variable in which each host registered M(ops.cronlock.cron_guarded_adopt), run with
        O(ops.cronlock.cron_guarded_adopt#module:all_tables=true).
    type: str
    required: true
  state:
    description: The state that was asked of that module.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Say what was taken and left
  ops.cronlock.cronlock_adoption:
    registered: adoption
  run_once: true
"""
