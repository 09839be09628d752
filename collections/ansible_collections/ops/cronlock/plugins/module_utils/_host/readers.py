"""The group whose members may read the Redis password."""

from __future__ import annotations

import grp
import shutil
from collections.abc import Iterable

from .._refusal import Refusal
from . import users

GROUP = "cronlock"


def group_id() -> int:
    group = _group()
    return group.gr_gid if group else -1


def set_members(names: Iterable[str], check_mode: bool) -> bool:
    """Returns whether that changes anything. Root, and users who do not exist, need no place in it."""
    group = _group()
    wanted = {name for name in names if users.uid_of(name) > 0}
    present = set(group.gr_mem if group else ())
    if not check_mode:
        if group is None:
            _run(["groupadd", "--system", GROUP], ["addgroup", "-S", GROUP])
        for name in sorted(wanted - present):
            _run(["gpasswd", "--add", name, GROUP], ["addgroup", name, GROUP])
        for name in sorted(present - wanted):
            _run(["gpasswd", "--delete", name, GROUP], ["delgroup", name, GROUP])
    return group is None or wanted != present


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
