#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cronlock_config
short_description: Write cronlock's config file
version_added: 1.0.0
description:
  - Writes the settings for the role C(ops.cronlock.cronlock). A file that it did not write stays, unless
    O(overwrite=true).
  - A file with a password can be read only by root, O(readers) and the users whose crontab lines call cronlock.
    A POSIX ACL on the file names them, so their groups do not matter. Hosts need no package for that.
  - On a filesystem that has no ACLs, the module keeps those users in the group C(cronlock) instead. There, a task
    that sets a user's groups must keep that one.
author: The ops.cronlock maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ops.cronlock._common
attributes:
  check_mode:
    description: Can predict changes without making them.
    support: full
  diff_mode:
    description: Shows a change of Redis.
    support: partial
    details: The rest is not shown, as the file may hold passwords.
options:
  path:
    description: The file.
    type: path
    default: /etc/cronlock.conf
  state:
    description: V(absent) removes the file if this module wrote it, and puts back one that it replaced.
    type: str
    choices: [present, absent]
    default: present
  settings:
    description: Settings by name, with or without C(CRONLOCK_), in either case. Empty ones are left out.
    type: dict
    default: {}
  auth:
    description: The password for Redis.
    type: str
  sentinel_auth:
    description: The password for the sentinels.
    type: str
  readers:
    description: Users who need the password but have no cronlock line yet.
    type: list
    elements: str
    default: []
  overwrite:
    description: Replace someone else's file, keeping it with the suffix C(.original).
    type: bool
    default: false
  old_redis:
    description:
      - A change of the server, database or prefix is refused unless the host's fleet jobs are idle and paused for the
        fleet, as a tick could run on both. This option allows it without that.
      - V(gone) says that no host can use the old one any more. Ticks from before the move are then C(unknown).
      - V(same_data) says that the new one is the old under another name, or its promoted replica.
    type: str
    choices: [gone, same_data]
    version_added: 2.0.0
"""

EXAMPLES = r"""
- name: Name the fleet's Redis
  ops.cronlock.cronlock_config:
    settings:
      host: redis.internal
    auth: "{{ vault_redis_password }}"
    readers: [www-data]
  no_log: true
"""

RETURN = r"""
foreign:
  description: Whether someone else's file was left in place.
  returned: if O(state=present)
  type: bool
"""

from ansible_collections.ops.cronlock.plugins.module_utils._python import require_python


def main() -> None:
    require_python()
    from ..module_utils._module import RuntimeModule

    module = RuntimeModule(
        argument_spec={
            "path": {"type": "path", "default": "/etc/cronlock.conf"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "settings": {"type": "dict", "default": {}},
            "auth": {"type": "str", "no_log": True},
            "sentinel_auth": {"type": "str", "no_log": True},
            "readers": {"type": "list", "elements": "str", "default": []},
            "overwrite": {"type": "bool", "default": False},
            "old_redis": {"type": "str", "choices": ["gone", "same_data"]},
        },
    )
    module.carry_out("install.configure")


if __name__ == "__main__":
    main()
