"""Whether cron would start a job as a given user."""

from __future__ import annotations

import ctypes
import glob
import os
import re
import tempfile
import time
from functools import lru_cache

from ..._crontab.dialect import CRONIE, DEBIAN, Dialect
from ..._crontab.table import Row
from ..._model.problems import Problem
from ..._model.schedule import DAY
from .. import files, users

_FOLDERS = ("/etc/pam.d", "/usr/lib/pam.d", "/usr/etc/pam.d")
_MODULE_FOLDERS = ("/lib*/security", "/lib/*/security", "/usr/lib*/security", "/usr/lib/*/security")
_DEFAULT_SERVICE = "other"
# As account rules, these only look: first Linux-PAM's own, and then those that ask a directory.
_ONLY_LOOKS = re.compile(
    r"pam_(access|debug|deny|lastlog|listfile|localuser|nologin|permit|rootok|securetty|sepermit|shells|succeed_if"
    r"|time|unix|unix_acct|unix2|tcb|userdb|usertype|wheel"
    r"|sss|ldap|krb5|winbind|systemd_home|lsass|centrifydc|vas3?)\.so"
)
_INCLUDE = re.compile(r"^(?P<start>[ \t]*(?:@include|\S+[ \t]+(?:include|substack))[ \t]+)(?P<name>\S+)", re.I | re.M)
_ACCOUNT_RULE = re.compile(
    r"^[ \t]*-?account[ \t]+(?!include\b|substack\b)(?P<control>\[[^\]\n]*\]|[^\s\[]+(?=\s))[ \t]*(?P<module>\S+).*",
    re.I | re.M,
)
_PAM_TTY = 3
_PAM_SILENT = 0x8000
_PAM_CONV_ERR = 19
_Converse = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


def why_cron_refuses(row: Row) -> Problem | None:
    dialect = row.table.dialect
    account = users.account(row.user)
    if account is None:
        return None  # An unknown user is reported with the faults of the line.
    if dialect.is_a(CRONIE):
        home = row.environment.get("HOME") or account.pw_dir
        if users.can_act_as(row.user) and not users.can_enter(row.user, home):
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
def _pam_service(dialect: Dialect) -> str | None:
    if not (dialect.is_a(DEBIAN) or dialect.is_a(CRONIE)):
        return None
    names = ("cron",) if dialect.is_a(DEBIAN) else ("crond", "cronie", "cron")
    for name in names:
        if file_of(name):
            return name
    return None


@lru_cache(maxsize=None)
def _why_account_is_refused(service: str, user: str) -> Problem | None:
    try:
        return why_refused(service, user)
    except NoVerdict:
        return _why_expired(user)


def _why_expired(user: str) -> Problem | None:
    """Reads the dates in the user's shadow entry as pam_unix does. Python 3.13 has no `spwd`."""
    fields = users.run(["getent", "shadow", "--", user]).stdout.split(":")
    if len(fields) < 8:
        return None  # A directory's user may have no entry.
    changed_on, longest_age, expires_on = (int(fields[index] or -1) for index in (2, 4, 7))
    today = time.time() // DAY
    if 0 <= expires_on <= today:
        return Problem("it has expired")
    if changed_on == 0 or (changed_on > 0 and 0 <= longest_age < today - changed_on):
        return Problem("its password has expired")
    return None


class _Conversation(ctypes.Structure):
    _fields_ = (("converse", _Converse), ("data", ctypes.c_void_p))


class NoVerdict(Exception):
    """PAM's answer cannot be had without a module that may change something."""


def file_of(name: str) -> str | None:
    """Returns the path of a service's file, or of one that it includes."""
    paths = (os.path.join(folder, name) for folder in _FOLDERS)
    return next(filter(os.path.exists, paths), None)


def why_refused(service: str, user: str) -> Problem | None:
    """Puts the question that cron puts, so that expiry, access.conf and a directory's rules all count."""
    stack = _stack_of(service)
    # A module's success may skip other rules, as with `sufficient`. Whether it would succeed is not known.
    as_if_passed = {name: _with_stand_ins(text, keep_controls=True) for name, text in stack.items()}
    as_if_absent = {name: _with_stand_ins(text, keep_controls=False) for name, text in stack.items()}
    if as_if_passed == stack:
        return _ask(service, user)
    verdict = _ask_copy(service, user, as_if_passed)
    if as_if_absent != as_if_passed and bool(_ask_copy(service, user, as_if_absent)) != bool(verdict):
        raise NoVerdict
    return verdict


@lru_cache(maxsize=None)
def _stack_of(service: str) -> dict[str, str]:
    """Returns the text of each file that PAM reads for the service, by name, with one rule on a line."""
    stack = {}
    names = [service, _DEFAULT_SERVICE]
    while names:
        name = names.pop()
        path = file_of(name)
        text = files.text_or_none(path) if path and name not in stack else None
        if text is not None:
            without_comments = re.sub(r"#.*", "", text)
            stack[name] = re.sub(r"\\\s*\n", " ", without_comments)
            names += (include["name"] for include in _INCLUDE.finditer(stack[name]))
    return stack


def _with_stand_ins(text: str, keep_controls: bool) -> str:
    """Replaces each account rule that may act. None is removed, as a rule can jump over a number of others."""

    def replaced(rule: re.Match[str]) -> str:
        if not _may_act(rule["module"]):
            return rule[0]
        return f"account {rule['control'] if keep_controls else 'required'} pam_permit.so"

    return _ACCOUNT_RULE.sub(replaced, text)


def _may_act(module: str) -> bool:
    """A module that is not installed does nothing, and may be the very reason why PAM refuses."""
    name = os.path.basename(module)
    if _ONLY_LOOKS.fullmatch(name):
        return False
    return os.path.exists(module) or any(glob.glob(f"{folder}/{glob.escape(name)}") for folder in _MODULE_FOLDERS)


def _ask_copy(service: str, user: str, stack: dict[str, str]) -> Problem | None:
    if not hasattr(_library(), "pam_start_confdir"):  # It came with Linux-PAM 1.4.
        raise NoVerdict
    try:
        # Not in TMPDIR, whose name may have a blank, which would end a path in a rule.
        with tempfile.TemporaryDirectory(prefix="cronlock-pam-", dir="/run") as folder:
            _write_copy(stack, folder)
            return _ask(service, user, folder)
    except OSError as error:  # A full or read-only folder must not end an audit.
        raise NoVerdict from error


def _write_copy(stack: dict[str, str], folder: str) -> None:
    """Includes get whole paths, as Debian's PAM looks for any other in /etc/pam.d, wherever it started."""

    def path_of(name: str) -> str:
        return os.path.join(folder, name.replace("/", "%"))

    for name, text in stack.items():
        copy = _INCLUDE.sub(lambda include: include["start"] + path_of(include["name"]), text)
        with open(path_of(name), "wb") as file:
            file.write(copy.encode(errors="surrogateescape"))


def _ask(service: str, user: str, folder: str | None = None) -> Problem | None:
    pam = _library()
    conversation = _Conversation(_Converse(lambda *question: _PAM_CONV_ERR), None)
    handle = ctypes.c_void_p()
    question = (service.encode(), os.fsencode(user), ctypes.byref(conversation))
    if folder:
        status = pam.pam_start_confdir(*question, os.fsencode(folder), ctypes.byref(handle))
    else:
        status = pam.pam_start(*question, ctypes.byref(handle))
    if status == 0:
        pam.pam_set_item(handle, _PAM_TTY, b"cron")
        status = pam.pam_acct_mgmt(handle, _PAM_SILENT)
    verdict = os.fsdecode(pam.pam_strerror(handle, status))
    pam.pam_end(handle, status)
    return Problem(verdict) if status else None


def _library() -> ctypes.CDLL:
    pam = ctypes.CDLL("libpam.so.0", mode=ctypes.RTLD_GLOBAL)
    pam.pam_strerror.restype = ctypes.c_char_p
    return pam
