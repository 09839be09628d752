"""Looks on the disk for the programs that lines start. Nothing is run."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from .._crontab.dialect import BUSYBOX, CRONIE
from .._crontab.table import Row
from .._plan.problems import describe
from .._plan.programs import FOLDER, MISSING, NOT_EXECUTABLE, PROGRAM, UNKNOWN, Disk, FileKind, why_not_found
from .._refusal import Problem
from . import files, mounts, users
from .crontabs import Crontabs

_PATH_IN_PROGRAM = re.compile(r"\0((?:/[\w/]*bin:)+/[\w/]*bin)\0", re.A)
_PATH_IN_ENVIRONMENT = re.compile(r"""^(?:export )?PATH=["']?([^\s"']+)""", re.M)


@dataclass
class Search:
    failures: dict[Row, Problem] = field(default_factory=dict)
    unfinished: Problem | None = None


def search(rows: Sequence[Row], crontabs: Crontabs) -> Search:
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

    thread = mounts.start_looking(look)
    done = -1
    while thread.is_alive() and len(answers) > done:
        done = len(answers)
        thread.join(mounts.PATIENCE)
    if errors:
        raise errors[0]
    answered = list(answers)
    found = Search({row: failure for row, failure in zip(rows, answered) if failure})
    if len(answered) < len(rows):
        found.unfinished = Problem(
            f"the disk did not answer within {mounts.PATIENCE} s about the programs of "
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
