"""The host's users, and running a program as one. This package, private to the collection, does the I/O."""

from __future__ import annotations

import os
import pwd
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import lru_cache

CRON_PATH = "/usr/bin:/bin"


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


def uid_of(user: str) -> int:
    """-1 for a user who does not exist, which no file or process matches."""
    found = account(user)
    return found.pw_uid if found else -1


def can_act_as(user: str) -> bool:
    return user_exists(user) and (is_root() or uid_of(user) == os.geteuid())


def run(
    argv: Sequence[str],
    stdin: str = "",
    *,
    user: str | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: float | None = 120,
    keep_open: Sequence[int] = (),
) -> tuple[int, str, str]:
    """Exit code, stdout and stderr. With `user`, it runs as cron would run it: anything may be that user's choice."""
    found = account(user) if user else None
    environment = {**os.environ, "LC_ALL": "C"}
    if found:
        defaults = {"HOME": found.pw_dir, "PATH": CRON_PATH, "SHELL": "/bin/sh"}
        environment = {**defaults, **(variables or {}), "LOGNAME": found.pw_name}
    # Looked up here, since the name service may not work between fork and exec.
    groups = os.getgrouplist(found.pw_name, found.pw_gid) if found else []

    def become_user() -> None:
        if found and is_root():
            os.setgroups(groups)
            os.setgid(found.pw_gid)
            os.setuid(found.pw_uid)
        home = environment.get("HOME", "/")
        os.chdir(home if os.access(home, os.X_OK) else "/")

    try:
        # Not a pipe: if this process were killed, crontab would take what it had got so far for the whole table.
        with tempfile.TemporaryFile() if stdin else open(os.devnull, "wb+") as source:
            source.write(stdin.encode(errors="surrogateescape"))
            source.seek(0)
            done = subprocess.run(  # pylint: disable=ansible-bad-function  # run_command cannot change user.
                argv,
                stdin=source,
                capture_output=True,
                env=environment,
                preexec_fn=become_user,
                pass_fds=keep_open,
                start_new_session=True,
                timeout=timeout,
                check=False,
            )
    except subprocess.TimeoutExpired:
        return 124, "", f"{argv[0]} did not end within {timeout} s"
    except (OSError, ValueError) as error:
        return 127, "", f"cannot run {argv[0]}: {getattr(error, 'strerror', error)}"
    return done.returncode, done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace").strip()
