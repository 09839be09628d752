"""Looks at the programs and scripts that lines start. Nothing is run, and a dead mount holds nothing up."""

from __future__ import annotations

import os
import re
import shutil
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache

from ..._crontab.dialect import BUSYBOX, CRONIE
from ..._crontab.table import Row, describe
from ..._model.problems import Problem, shown
from ..._plan.checks.programs import FOLDER, MISSING, NOT_EXECUTABLE, PROGRAM, UNKNOWN, Disk, FileKind, why_not_found
from .. import files, users
from ..cron.tables import Crontabs

PATIENCE = 5  # Seconds.
_THREAD_NAME = "look at a disk"

_PATH_IN_PROGRAM = re.compile(r"\0((?:/[\w/]*bin:)+/[\w/]*bin)\0", re.A)
_PATH_IN_ENVIRONMENT = re.compile(r"""^(?:export )?PATH=["']?([^\s"']+)""", re.M)

LARGEST_SCRIPT = 512 << 10
_FIRST_LINE_OF_SHELL = re.compile(r"#!.*\b(a|ba|da|k|z)?sh\b")
_LONGEST_FIRST_LINE = 200


def start_looking(look: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=look, name=_THREAD_NAME, daemon=True)
    thread.start()
    return thread


def disk_answers(path: str) -> bool:
    """False too while an earlier look hangs: a change of user waits for every thread, and would hang with it."""
    if any(thread.name == _THREAD_NAME for thread in threading.enumerate()):
        return False

    def look() -> None:
        with suppress(OSError):  # An error is an answer.
            os.statvfs(path)  # Unlike stat, this is not answered from a cache.

    thread = start_looking(look)
    thread.join(PATIENCE)
    return not thread.is_alive()


@dataclass
class Search:
    failures: dict[Row, Problem] = field(default_factory=dict)
    unfinished: Problem | None = None


def search_for_programs(rows: Sequence[Row], crontabs: Crontabs) -> Search:
    """Gives up once a single line has tried our patience."""
    disk = Disk(_kind_of, _is_dash, _cron_path(crontabs))
    accounts = {row.user: users.account(row.user) for row in rows}
    answers: list[Problem | None] = []
    errors: list[Exception] = []

    def look() -> None:
        try:
            for row in rows:
                account = accounts[row.user]
                answers.append(why_not_found(row, account.pw_dir, disk) if account else None)
        except Exception as error:
            errors.append(error)

    thread = start_looking(look)
    done = -1
    while thread.is_alive() and len(answers) > done:
        done = len(answers)
        thread.join(PATIENCE)
    if errors:
        raise errors[0]
    answered = list(answers)
    found = Search({row: failure for row, failure in zip(rows, answered) if failure})
    if len(answered) < len(rows):
        found.unfinished = Problem(
            f"the disk did not answer within {PATIENCE} s about the programs of "
            f"{describe(rows[len(answered)])}, so those of later lines were not looked for",
            "is a network mount down?",
        )
    return found


@lru_cache(maxsize=None)
def _kind_of(path: str) -> FileKind:
    try:
        mode = os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return MISSING
    except (OSError, ValueError):  # On NFS, root may be the one who is kept out.
        return UNKNOWN
    if stat.S_ISDIR(mode):
        return FOLDER
    return PROGRAM if mode & 0o111 else NOT_EXECUTABLE


@lru_cache(maxsize=None)
def _is_dash(shell: str) -> bool:
    return os.path.basename(os.path.realpath(shutil.which(shell) or "/")) == "dash"


def _cron_path(crontabs: Crontabs) -> str | None:
    """Each build of cron has its own. Ubuntu starts cron with -P, and jobs then get the daemon's, or PAM's."""
    if crontabs.dialect.is_a(BUSYBOX):
        return None
    program = shutil.which("crond" if crontabs.dialect.is_a(CRONIE) else "cron", path="/usr/sbin:/sbin:/usr/bin")
    built_in = _PATH_IN_PROGRAM.findall(files.text_or_none(program or "") or "")
    daemon = crontabs.daemon
    if not built_in or (daemon.passes_on_path and not daemon.has_seen_variables):
        return None
    paths = built_in
    if daemon.passes_on_path:
        paths = [daemon.variables.get("PATH", users.CRON_PATH)]
    if daemon.passes_on_path is not False:
        paths += _PATH_IN_ENVIRONMENT.findall(files.text_or_none("/etc/environment") or "")
    return ":".join(dict.fromkeys(":".join(paths).split(":")))


class Scripts:
    """The host's own files, for planning to ask about."""

    def home_of(self, user: str) -> str:
        account = users.account(user)
        return account.pw_dir if account else "/"

    def read(self, user: str, path: str) -> str:
        return _read(user, path)


@lru_cache(maxsize=None)
def _read(user: str, path: str) -> str:
    if not users.user_exists(user) or "\0" in path:
        return ""  # Then nothing runs.
    if not disk_answers(path):
        raise TimeoutError(f"{shown(path)} was not read, because a disk does not answer")
    with _rights_of(user):
        start = files.text_or_none(path, _LONGEST_FIRST_LINE) or ""
        if _FIRST_LINE_OF_SHELL.match(start) or path.endswith(".sh"):
            return files.text_or_none(path, LARGEST_SCRIPT) or ""
    return ""


@contextmanager
def _rights_of(user: str) -> Iterator[None]:
    """Only the effective ids change, so the user can neither signal nor trace this process meanwhile."""
    account = users.account(user)
    if account is None or account.pw_uid == 0 or not users.is_root():
        yield
        return
    own_group = os.getegid()
    own_groups = os.getgroups()
    os.setgroups(_groups_of(user, account.pw_gid))
    try:
        os.setegid(account.pw_gid)
        os.seteuid(account.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)


@lru_cache(maxsize=None)
def _groups_of(user: str, primary: int) -> list[int]:
    return os.getgrouplist(user, primary)
