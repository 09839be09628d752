"""Installs and removes the guards and their config file."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache

from .._crontab.table import Change, Row, cron_file_place, rows_in
from .._host import files, users
from .._host.cron.daemon import find_cron_service
from .._host.cron.lock import host_lock, scratch_folder
from .._host.cron.tables import Crontabs
from .._host.inspect.fleet import caller_of, config_path_of
from .._host.install import journals, launchers, readers, records
from .._host.install.installer import Installer
from .._host.install.launchers import CRONCTL
from .._model.errors import GuardError
from .._model.job import CRONLOCK, GUARDS, SOLO
from .._model.problems import Refusal, shown
from .._plan.apply import values
from .._store.layout import Layout
from .._store.settings import CONFIG_NAME, DEFAULTS, SECRETS, SWITCHES, SYSTEM_CONFIG, Settings
from .move import move_between
from .results import Params, Result

HEADER = "# Managed by the Ansible role ops.cronlock.cronlock, which will overwrite any change.\n"
# In a config file, these would apply to every job.
_PER_LAUNCH = ("KEY", "RESET", "NOW", "MISSED")


def manage_guards(params: Params, check_mode: bool, foreseen: Sequence[Change] = ()) -> Result:
    """`foreseen` is what an earlier step would have written, but for check mode."""
    crontabs = Crontabs()
    layout = launchers.layout_for(params["bin_dir"])
    places = [cron_file_place(name) for name in params["cron_files"]]
    with host_lock(check_mode, scratch_folder(places)):
        tables = {table.path: table for table in (*crontabs.read_all(places), *(each.after for each in foreseen))}
        rows = rows_in(tables.values())
        callers = {guard: [row for row in rows if _calls(row, guard, layout)] for guard in GUARDS}
        installer = Installer(layout)
        if params["state"] == "present":
            result = _install(installer, layout, callers, check_mode)
        else:
            result = _uninstall(installer, layout, callers, check_mode)
    beside = os.path.join(layout.bin_dir, CONFIG_NAME)
    service = find_cron_service()
    return {
        **result,
        "cron_installed": crontabs.program.is_installed,
        "cron_running": bool(crontabs.daemon.is_running),
        "cron_service": service.name if service else "",
        "cron_enabled": service is not None and service.starts_at_boot,
        "redis_py": installer.why_no_redis_py() is None,
        "venv": layout.venv,
        "venv_in_use": launchers.python_of(layout.program(CRONLOCK)).startswith(layout.venv),
        "cronlock_called": bool(callers[CRONLOCK]),
        "config_path": beside if os.path.lexists(beside) or not users.is_root() else SYSTEM_CONFIG,
    }


def _install(installer: Installer, layout: Layout, callers: dict[str, list[Row]], check_mode: bool) -> Result:
    blocked = {guard: installer.why_blocked(guard) for guard in GUARDS}
    outdated = installer.outdated([guard for guard in GUARDS if not blocked[guard]])
    rows = [*callers[SOLO], *callers[CRONLOCK]]
    places = records.missing_history_folders(layout, rows)
    warnings = [f"{guard} was not installed: {reason}" for guard, reason in blocked.items() if reason]
    warnings += installer.warnings()
    if outdated and not check_mode:
        installer.install(outdated)
    failures = [] if check_mode else records.make_places(places)
    if not check_mode:
        _begin_journals(rows, {place.user for place in places}, warnings)
    return {"changed": bool(outdated) or len(places) > len(failures), "warnings": warnings + failures}


def _begin_journals(rows: list[Row], owners: set[str], warnings: list[str]) -> None:
    """Of users who applied their jobs before they had a folder for records."""
    theirs = [row for row in rows if row.user in owners]
    journals.write_all(journals.needed_changes(theirs, theirs), warnings)


def _uninstall(installer: Installer, layout: Layout, callers: dict[str, list[Row]], check_mode: bool) -> Result:
    ours = [guard for guard in GUARDS if launchers.is_ours(layout.program(guard))]
    kept = [guard for guard in ours if callers[guard]]
    unused: list[str] = [guard for guard in ours if guard not in kept]
    if not kept and launchers.is_ours(layout.program(CRONCTL)):
        unused.append(CRONCTL)
    if not check_mode:
        installer.uninstall(unused)
    warnings = [f"{layout.program(guard)} stays for as long as {callers[guard][0].where} calls it" for guard in kept]
    removed = [layout.program(name) for name in unused]
    return {"changed": bool(removed), "kept": kept, "removed": removed, "warnings": warnings}


def _calls(row: Row, guard: str, layout: Layout) -> bool:
    """In doubt, yes: a bare name, or a path with a variable in it, may be ours."""
    words = [call.program for call in row.calls if call.guard == guard]
    if any(not word.value.startswith("/") or not word.is_literal() for word in words):
        return True
    paths = [word.value for word in words]
    if row.managed_job:
        paths.append(row.managed_job.program)
    return any("\0" not in path and _is_same_file(path, layout.program(guard)) for path in paths)


@lru_cache(maxsize=None)
def _is_same_file(path: str, other: str) -> bool:
    """Either may be missing."""
    return os.path.realpath(path) == os.path.realpath(other)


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
        move = move_between(before or "", settings, _rows_that_read(path, rows), params["old_redis"])
        unsafe = move.why_unsafe() if move else None
        if unsafe and not check_mode:
            raise Refusal(unsafe)
        warnings = [f"this would be refused: {unsafe}"] if unsafe else []
        is_regrouped = access.set_members(check_mode)
        if not is_current and not check_mode:
            with move.around(warnings) if move else nullcontext():
                if not is_ours:
                    _keep_original(path)
                access.write(path, text)
    diffs = [move.diff(path)] if move else []
    return {"changed": not is_current or is_regrouped, "foreign": False, "warnings": warnings, "diffs": diffs}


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


def _rows_that_read(path: str, rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.locks and _is_same_file(config_path_of(row), path)]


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
