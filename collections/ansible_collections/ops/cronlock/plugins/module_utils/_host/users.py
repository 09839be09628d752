"""The host's users, and running a program as one."""

from __future__ import annotations

import os
import pwd
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from .._crontab.table import Table

CRON_PATH = "/usr/bin:/bin"
_TIMED_OUT = 124
_NOT_STARTED = 127


@dataclass(frozen=True)
class Finished:
    """How a program ended. If it could not start or ran out of time, `stderr` says so."""

    exit_code: int
    stdout: str
    stderr: str

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0

    @property
    def last_error(self) -> str:
        """The last line of stderr."""
        return self.stderr.splitlines()[-1] if self.stderr else ""

    @property
    def complaint(self) -> str:
        """All that it said, on one line. Some programs complain on stdout."""
        return " ".join((self.stderr or self.stdout).split())


def is_root() -> bool:
    return os.geteuid() == 0


def current_user() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


@lru_cache(maxsize=None)
def account(user: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(user)
    except (KeyError, ValueError):
        return None


def user_exists(user: str) -> bool:
    return account(user) is not None


def known_in(tables: Iterable[Table]) -> set[str]:
    """Those of the users whom the tables name who exist. A directory service cannot be asked for all of its users."""
    return {row.user for table in tables for row in table.rows if user_exists(row.user)}


def uid_of(user: str) -> int:
    """-1 for a user who does not exist, which no file or process matches."""
    found = account(user)
    return found.pw_uid if found else -1


def can_act_as(user: str) -> bool:
    return user_exists(user) and (is_root() or uid_of(user) == os.geteuid())


@lru_cache(maxsize=None)
def can_enter(user: str, folder: str) -> bool:
    """Only the user can tell: on NFS, root may be the one who is kept out."""
    return run(["/bin/sh", "-c", 'cd "$0"', folder], user=user).succeeded


def run(
    argv: Sequence[str],
    stdin: str = "",
    *,
    user: str | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: float | None = 120,
    keep_open: Sequence[int] = (),
) -> Finished:
    """With `user`, it runs as cron would run it. That user may then control the program and all that it prints."""
    found = account(user) if user else None
    environment = environment_of(found, variables or {})
    try:
        with input_file(stdin) as source:
            done = subprocess.run(  # pylint: disable=ansible-bad-function  # run_command cannot change user.
                argv,
                stdin=source,
                capture_output=True,
                env=environment,
                cwd=None if found else _folder_to_start_in(environment),
                # With a function to call, Python must copy this whole process first. That costs 7 ms each time.
                preexec_fn=switch_to(found, environment) if found else None,
                pass_fds=keep_open,
                start_new_session=True,
                timeout=timeout,
                check=False,
            )
    except subprocess.TimeoutExpired:
        return Finished(_TIMED_OUT, "", f"{argv[0]} did not end within {timeout} s")
    except (OSError, ValueError) as error:
        return Finished(_NOT_STARTED, "", f"cannot run {argv[0]}: {getattr(error, 'strerror', error)}")
    return Finished(
        done.returncode, done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace").strip()
    )


def switch_to(user: pwd.struct_passwd, environment: Mapping[str, str]) -> Callable[[], None]:
    """What a child does between fork and exec, to start as that user and in their home."""
    # Looked up here, since the name service may not work between fork and exec.
    groups = os.getgrouplist(user.pw_name, user.pw_gid)

    def switch() -> None:
        if is_root():
            os.setgroups(groups)
            os.setgid(user.pw_gid)
            os.setuid(user.pw_uid)
        os.chdir(_folder_to_start_in(environment))

    return switch


def _folder_to_start_in(environment: Mapping[str, str]) -> str:
    home = environment.get("HOME", "/")
    return home if os.access(home, os.X_OK) else "/"


@contextmanager
def input_file(text: str) -> Iterator[IO[bytes]]:
    """Not a pipe: if this process were killed, crontab would take what it had got so far for the whole table."""
    with tempfile.TemporaryFile() if text else open(os.devnull, "wb+") as file:
        file.write(text.encode(errors="surrogateescape"))
        file.seek(0)
        yield file


def environment_of(user: pwd.struct_passwd | None, variables: Mapping[str, str]) -> dict[str, str]:
    if user is None:
        return {**os.environ, **variables, "LC_ALL": "C"}
    return {"HOME": user.pw_dir, "PATH": CRON_PATH, "SHELL": "/bin/sh", **variables, "LOGNAME": user.pw_name}
