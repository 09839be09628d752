"""Shows each follower's guard where its leaders keep their records, and lets its user read those."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from ..._crontab.table import Row
from ..._model.problems import Refusal, shown
from ..._plan.checks.following import Following
from ..._store.record_files import Leader, open_own
from .. import files, users
from ..inspect.fleet import is_fleet_job
from . import journals, records


def link(following: Following, check_mode: bool) -> bool:
    """Return whether that changes anything."""
    is_changed = False
    readers: dict[Row, set[int]] = defaultdict(set)
    visitors: dict[str, set[int]] = defaultdict(set)  # Of each user's folder.
    for row in following.followers:
        leaders = following.leaders_of(row)
        if journals.is_ours_to_write(row):
            is_changed |= _note(row, leaders, check_mode)
        for leader in leaders:
            if users.uid_of(row.user) not in (0, users.uid_of(leader.user)):
                readers[leader].add(users.uid_of(row.user))
                visitors[leader.user].add(users.uid_of(row.user))
    for leader, uids in readers.items():
        if journals.is_ours_to_write(leader):
            is_changed |= _open_to(leader, uids, visitors[leader.user], check_mode)
    return is_changed


def _note(row: Row, leaders: list[Row], check_mode: bool) -> bool:
    file = records.files_of(row).leaders
    jobs = {leader: leader.effective_job for leader in leaders if leader.effective_job}
    text = "".join(Leader(uid=users.uid_of(leader.user), job=job).line() for leader, job in jobs.items())
    if file.read() == os.fsencode(text).decode(errors="replace"):
        return False
    if not check_mode:
        journals.make_own(row.user, file.path)
        file.update(lambda old: text)
    return True


def _open_to(leader: Row, uids: Collection[int], in_its_folder: Collection[int], check_mode: bool) -> bool:
    its = records.files_of(leader)
    if not files.has_acls(its.folder):
        if is_fleet_job(leader):  # Redis has its records too.
            return False
        raise Refusal(
            f"another user's job follows job {shown(leader.name)} of {leader.user}, and cannot be let in to its "
            f"records, as the file system of {its.folder} has no ACLs: run both as one user"
        )
    wanted = dict.fromkeys((its.journal.path, its.history.path), files.acl_for_readers(uids))
    wanted[its.folder] = files.acl_for_readers(in_its_folder, is_folder=True)
    outdated = [path for path, acl in wanted.items() if _acl_of(path) != acl]
    if check_mode:
        return bool(outdated)
    for path in outdated:
        if path == its.folder:
            fd = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
        else:
            journals.make_own(leader.user, path)
            fd = open_own(path, its.uid, os.O_RDONLY)
        try:
            files.write_acl(fd, wanted[path])
        finally:
            os.close(fd)
    return bool(outdated)


def _acl_of(path: str) -> bytes | None:
    with suppress(OSError):
        return files.read_acl(path)
    return None
