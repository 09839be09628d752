"""Who may read the config file. An ACL names them, which no change to a user's groups can undo."""

from __future__ import annotations

import grp
import os
import shutil
import stat
from collections.abc import Iterable
from typing import NamedTuple

from ..._model.problems import Refusal
from .. import files, users
from ..files import acl_for_readers, has_acls, read_acl

GROUP = "cronlock"


class Access(NamedTuple):
    mode: int
    acl: bytes | None = None
    members: frozenset[str] | None = None  # Of GROUP, which stands in for the ACL on a filesystem that has none.

    def is_set_on(self, path: str) -> bool:
        status = os.stat(path)
        if self.members is not None and status.st_gid != _group_id():
            return False
        return (
            stat.S_IMODE(status.st_mode) == self.mode and status.st_uid == os.geteuid() and read_acl(path) == self.acl
        )

    def write(self, path: str, text: str) -> None:
        """Replace the file with one that has this access from its first instant."""
        files.replace_file(path, text, self.mode, -1 if self.members is None else _group_id(), self.acl)

    def set_members(self, check_mode: bool) -> bool:
        """Give the group its members, and return whether that changes anything.

        A group that this file does not need stays as it is: another config file, or a TLS key, may still have it.
        """
        if self.members is None:
            return False
        group = _group()
        present = set(group.gr_mem if group else ())
        if not check_mode:
            if group is None:
                _run(["groupadd", "--system", GROUP], ["addgroup", "-S", GROUP])
            for name in sorted(self.members - present):
                _run(["gpasswd", "--add", name, GROUP], ["addgroup", name, GROUP])
            for name in sorted(present - self.members):
                _run(["gpasswd", "--delete", name, GROUP], ["delgroup", name, GROUP])
        return group is None or self.members != present


PUBLIC = Access(0o644)

OWNER_ONLY = Access(0o600)


def access_for_secret(path: str, names: Iterable[str]) -> Access:
    """The access that lets just those users read a file of root's. Anyone else keeps their file to themselves."""
    readers = frozenset(name for name in names if users.uid_of(name) > 0)  # Neither root nor users who do not exist.
    if not users.is_root():
        return OWNER_ONLY
    if not has_acls(os.path.dirname(path)):
        return Access(0o640, members=readers)
    if not readers:
        return OWNER_ONLY
    return Access(0o640, acl=acl_for_readers({users.uid_of(name) for name in readers}))


def _group_id() -> int:
    group = _group()
    return group.gr_gid if group else -1


def _group() -> grp.struct_group | None:
    try:
        return grp.getgrnam(GROUP)
    except KeyError:
        return None


def _run(usual: list[str], busybox: list[str]) -> None:
    folders = "/usr/sbin:/usr/bin:/sbin:/bin"
    argv = usual if shutil.which(usual[0], path=folders) else busybox
    done = users.run([shutil.which(argv[0], path=folders) or argv[0], *argv[1:]])
    if not done.succeeded:
        raise Refusal(f"cannot set who may read the Redis password, as `{' '.join(argv)}` failed: {done.complaint}")
