# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: merged_jobs
short_description: Add up a host's lists of jobs
version_added: 1.1.0
description:
  - Returns the jobs of C(cronlock_jobs), and then those of each variable named C(cronlock_jobs_*), in the order of
    the variables' names. The role C(ops.cronlock.cronlock) uses it if C(cronlock_merge_jobs) is true.
  - A job that two lists define alike counts once. If they define it differently, the lookup fails.
author: The ops.cronlock maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Apply the jobs of the host and of all its groups
  ops.cronlock.cron_guarded:
    jobs: "{{ query('ops.cronlock.merged_jobs') }}"
"""

RETURN = r"""
_list:
  description: The jobs.
  type: list
  elements: dict
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._model.problems import Refusal
from ..plugin_utils._job_lists import Listed, list_names, merged


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[Listed]:
        templar: Any = self._templar  # Ansible types it as optional, and always gives one.
        lists = {name: templar.template(variables[name]) for name in list_names(variables)}
        try:
            return merged(lists)
        except Refusal as refusal:
            raise AnsibleLookupError(str(refusal)) from None
