"""Whether cron would start a job as a given user."""

from __future__ import annotations

import ctypes
import os

from .._crontab.dialect import CRONIE, DEBIAN, Dialect
from .._crontab.table import Row
from .._refusal import Failure
from . import users
from .memory import once_per_task

_PAM_FOLDERS = ("/etc/pam.d", "/usr/lib/pam.d", "/usr/etc/pam.d")
_PAM_TTY = 3
_PAM_SILENT = 0x8000
_PAM_CONV_ERR = 19
_Converse = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class _Conversation(ctypes.Structure):
    _fields_ = (("converse", _Converse), ("data", ctypes.c_void_p))


def why_cron_refuses(row: Row) -> Failure | None:
    dialect = row.table.dialect
    account = users.account(row.user)
    if account is None:
        return None  # An unknown user is reported with the faults of the line.
    if dialect.is_a(CRONIE):
        home = row.environment.get("HOME") or account.pw_dir
        if users.can_act_as(row.user) and not _can_enter(row.user, home):
            return Failure(
                f"cronie starts no job of {row.user}, who cannot enter the home {home}: create it, or set HOME=/"
            )
        if account.pw_uid == 0 and not row.table.owner:
            return None  # cronie does not ask PAM about root's lines in its own files.
    service = _pam_service(dialect)
    if service is None or not users.is_root():
        return None
    verdict = _why_pam_refuses(service, row.user)
    if verdict is None:
        return None
    return Failure(
        f"cron starts no job of {row.user}, as PAM refuses the account ({verdict}): look at `chage -l {row.user}`, and "
        f"at the rules in /etc/pam.d/{service}"
    )


@once_per_task
def _can_enter(user: str, folder: str) -> bool:
    # Only the user can tell: on NFS, root may be the one who is kept out.
    return users.run(["/bin/sh", "-c", 'cd "$0"', folder], user=user).succeeded


@once_per_task
def _pam_service(dialect: Dialect) -> str | None:
    if not (dialect.is_a(DEBIAN) or dialect.is_a(CRONIE)):
        return None
    names = ("cron",) if dialect.is_a(DEBIAN) else ("crond", "cronie", "cron")
    for name in names:
        if any(os.path.exists(f"{folder}/{name}") for folder in _PAM_FOLDERS):
            return name
    return None


@once_per_task
def _why_pam_refuses(service: str, user: str) -> Failure | None:
    """Puts the question that cron puts, so that expiry, access.conf and a directory's rules all count."""
    pam = ctypes.CDLL("libpam.so.0", mode=ctypes.RTLD_GLOBAL)
    pam.pam_strerror.restype = ctypes.c_char_p
    conversation = _Conversation(_Converse(lambda *question: _PAM_CONV_ERR), None)
    handle = ctypes.c_void_p()
    status = pam.pam_start(service.encode(), os.fsencode(user), ctypes.byref(conversation), ctypes.byref(handle))
    if status == 0:
        pam.pam_set_item(handle, _PAM_TTY, b"cron")
        status = pam.pam_acct_mgmt(handle, _PAM_SILENT)
    verdict = os.fsdecode(pam.pam_strerror(handle, status))
    pam.pam_end(handle, status)
    return Failure(verdict) if status else None
