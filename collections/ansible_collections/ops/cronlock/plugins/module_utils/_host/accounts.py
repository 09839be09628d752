"""Whether cron would start a job as a given user."""

from __future__ import annotations

import time
from functools import lru_cache

from .._crontab.dialect import CRONIE, DEBIAN, Dialect
from .._crontab.table import Row
from .._refusal import Problem
from . import pam, users

_DAY = 86400


def why_cron_refuses(row: Row) -> Problem | None:
    dialect = row.table.dialect
    account = users.account(row.user)
    if account is None:
        return None  # An unknown user is reported with the faults of the line.
    if dialect.is_a(CRONIE):
        home = row.environment.get("HOME") or account.pw_dir
        if users.can_act_as(row.user) and not _can_enter(row.user, home):
            return Problem(
                f"cronie starts no job of {row.user}, who cannot enter the home {home}", "create it, or set HOME=/"
            )
        if account.pw_uid == 0 and not row.table.owner:
            return None  # cronie does not ask PAM about root's lines in its own files.
    service = _pam_service(dialect)
    if service is None or not users.is_root():
        return None
    verdict = _why_account_is_refused(service, row.user)
    if verdict is None:
        return None
    return Problem(
        f"cron starts no job of {row.user}, as PAM refuses the account ({verdict})",
        f"look at `chage -l {row.user}`, and at the rules in /etc/pam.d/{service}",
    )


@lru_cache(maxsize=None)
def _can_enter(user: str, folder: str) -> bool:
    # Only the user can tell: on NFS, root may be the one who is kept out.
    return users.run(["/bin/sh", "-c", 'cd "$0"', folder], user=user).succeeded


@lru_cache(maxsize=None)
def _pam_service(dialect: Dialect) -> str | None:
    if not (dialect.is_a(DEBIAN) or dialect.is_a(CRONIE)):
        return None
    names = ("cron",) if dialect.is_a(DEBIAN) else ("crond", "cronie", "cron")
    for name in names:
        if pam.file_of(name):
            return name
    return None


@lru_cache(maxsize=None)
def _why_account_is_refused(service: str, user: str) -> Problem | None:
    try:
        return pam.why_refused(service, user)
    except pam.NoVerdict:
        return _why_expired(user)


def _why_expired(user: str) -> Problem | None:
    """Reads the dates in the user's shadow entry as pam_unix does. Python 3.13 has no `spwd`."""
    fields = users.run(["getent", "shadow", "--", user]).stdout.split(":")
    if len(fields) < 8:
        return None  # A directory's user may have no entry.
    changed_on, longest_age, expires_on = (int(fields[index] or -1) for index in (2, 4, 7))
    today = time.time() // _DAY
    if 0 <= expires_on <= today:
        return Problem("it has expired")
    if changed_on == 0 or (changed_on > 0 and 0 <= longest_age < today - changed_on):
        return Problem("its password has expired")
    return None
