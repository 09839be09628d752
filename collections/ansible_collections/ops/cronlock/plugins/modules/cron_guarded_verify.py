#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cron_guarded_verify
short_description: Check that every guarded job on a host can run, and cannot overlap
version_added: 1.0.0
description:
  - Reads all users' crontabs, C(/etc/crontab) and C(/etc/cron.d), hand-written lines included, and changes nothing.
  - Fails if it finds an error. Without root it cannot read other users' crontabs, and says so.
author: The ops.cronlock maintainers (!UNKNOWN)
notes:
  - To find a missing program, it follows each line as its shell would, through C(PATH), C(cd), wrappers such as
    C(nice), and the script given to an interpreter. It runs nothing, looks inside no script, and passes over what only
    a run could tell. Under busybox crond, it looks only for names with a path.
  - To switch off a script in C(/etc/cron.daily) without a warning, end its name in C(.disabled), and on Red Hat also
    make it non-executable.
extends_documentation_fragment:
  - ops.cronlock._common
  - ops.cronlock._common.cron_files
  - ops.cronlock._common.read_only
"""

EXAMPLES = r"""
- name: Fail if two jobs share a port, or a guarded job cannot run
  ops.cronlock.cron_guarded_verify:
"""

RETURN = r"""
problems:
  description: What was found, errors first.
  returned: always
  type: list
  elements: dict
  contains:
    severity: {description: V(error) or V(warning)., type: str}
    kind:
      description:
        - Errors are V(port_collision), V(key_collision), V(nested_lock), V(port_in_use), V(wrong_ticks),
          V(split_group), V(no_ping), V(unknown_cron), V(unknown_leader) and V(cannot_follow).
        - V(guard_missing), V(file_ignored), V(user_refused) and V(bad_line) are errors for our entries, and warnings
          for other lines.
        - Warnings are V(cron_not_running), V(unreadable), V(ephemeral_port), V(half_guarded), V(bare_percent),
          V(two_locks), V(shared_ticks), V(stuck), V(no_metrics) and V(paused).
        - Since 1.1.0 there are also the warnings V(program_missing), V(script_skipped) and V(zone_ignored).
          For a job that its guard harms, there are V(dispatcher), V(rewritten) and
          V(script_unread).
      type: str
    message: {description: "The job, its file and line, and the fix.", type: str}
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._module import RuntimeModule

    spec = {"cron_files": {"type": "list", "elements": "path", "default": []}}
    module = RuntimeModule(argument_spec=spec)
    module.carry_out("verify.verify")


if __name__ == "__main__":
    main()
