"""The steps of cronlock_config."""

from __future__ import annotations

import os
import shlex

from .._core.errors import GuardError
from .._core.job import CRONLOCK
from .._crontab.table import Row, rows_in
from .._guard.locks.redis.settings import DEFAULTS, SECRETS, SWITCHES, Settings
from .._host import files, readers
from .._host.caller import caller_of
from .._host.crontabs import Crontabs
from .._host.lock import host_lock
from .._plan import values
from .._refusal import Refusal, shown
from .results import Params, Result

HEADER = "# Managed by the Ansible role ops.cronlock.cronlock, which will overwrite any change.\n"
# In a config file, these would apply to every job.
_PER_LAUNCH = ("KEY", "RESET", "NOW", "MISSED")


def configure(params: Params, check_mode: bool) -> Result:
    path = params["path"]
    files.require_trusted(path, "path")
    scratch = _scratch_folder(path)
    with host_lock(check_mode, scratch):
        before = files.read_text(path) if os.path.exists(path) else None
        is_ours = before is None or before.startswith(HEADER)
        if params["state"] == "absent":
            is_changed = before is not None and is_ours
            if is_changed and not check_mode:
                _remove(path)
            return {"changed": is_changed}
        settings = _settings(params)
        text = HEADER + "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())
        if not is_ours and not params["overwrite"]:
            return {"changed": False, "foreign": True}
        rows = _cronlock_rows()
        if scratch is None:
            _refuse_to_override(settings, before or "", rows)
        access = _access(params, rows)
        is_current = text == before and access.is_set_on(path)
        is_regrouped = access.set_members(check_mode)
        if not is_current and not check_mode:
            if not is_ours:
                _keep_original(path)
            access.write(path, text)
    return {"changed": not is_current or is_regrouped, "foreign": False}


def _scratch_folder(path: str) -> str | None:
    """For a config outside /etc, its folder is locked instead of the host."""
    folder = os.path.dirname(path)
    return folder if folder != "/etc" and os.path.isdir(folder) else None


def _access(params: Params, rows: list[Row]) -> readers.Access:
    if not any(params[name.lower()] for name in SECRETS):
        return readers.PUBLIC
    return readers.access_for_secret(params["path"], [*params["readers"], *(row.user for row in rows)])


def _settings(params: Params) -> dict[str, str]:
    settings = {}
    for given, value in params["settings"].items():
        name = str(given).upper().replace("CRONLOCK_", "", 1)
        if name not in DEFAULTS or name in SECRETS + _PER_LAUNCH:
            usable = ", ".join(name.lower() for name in DEFAULTS if name not in SECRETS + _PER_LAUNCH)
            raise Refusal(f"{shown(given)} is not a setting for the config file: use {usable}")
        if value in (None, "", []):
            continue
        if name in SWITCHES:
            settings[f"CRONLOCK_{name}"] = "yes" if values.switch(given, value) else "no"
        else:
            items = value if isinstance(value, list) else [value]
            settings[f"CRONLOCK_{name}"] = ",".join(values.text(given, item) for item in items)
    for name in SECRETS:
        secret = (params[name.lower()] or "").rstrip("\r\n")
        if "\0" in secret or "\r\n" in secret:
            raise Refusal(f"{name.lower()} has a NUL or a Windows line end inside it: remove that")
        if secret:
            settings[f"CRONLOCK_{name}"] = secret
    try:
        # Whether the TLS files can be read is checked later, as each job's user.
        Settings({name: value for name, value in settings.items() if not name.startswith("CRONLOCK_TLS_")})
    except GuardError as error:
        raise Refusal(str(error)) from error
    # A default would override what lines set for themselves. The host stays, to show that someone named it.
    defaults = {f"CRONLOCK_{name}": value for name, value in DEFAULTS.items() if name != "HOST"}
    return {name: value for name, value in settings.items() if value != defaults.get(name)}


def _keep_original(path: str) -> None:
    """Give the file a second name. Unlike a copy, that has the very same readers, ACL and all."""
    files.remove(f"{path}.original")
    os.link(path, f"{path}.original", follow_symlinks=False)


def _remove(path: str) -> None:
    if os.path.lexists(f"{path}.original"):
        os.replace(f"{path}.original", path)
    else:
        files.remove(path)


def _cronlock_rows() -> list[Row]:
    return [row for row in rows_in(Crontabs().read_all()) if _uses_cronlock(row)]


def _uses_cronlock(row: Row) -> bool:
    return any(lock.guard == CRONLOCK for lock in row.locks) or any(call.guard == CRONLOCK for call in row.calls)


def _refuse_to_override(settings: dict[str, str], before: str, rows: list[Row]) -> None:
    """The file beats a line's own variables, so a new setting could move that line to another lock."""
    new_settings = {name: value for name, value in settings.items() if f"{name}=" not in before}
    for row in rows:
        own = dict(caller_of(row).variables)
        if not row.is_enabled or own.get("CRONLOCK_CONFIG"):
            continue
        for name, value in new_settings.items():
            if own.get(name) and own[name] != value:
                raise Refusal(f"{row.where} has its own {name}, which this file would override: make the two agree")
