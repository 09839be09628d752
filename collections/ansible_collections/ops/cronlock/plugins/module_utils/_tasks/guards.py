"""The steps of cronlock_guards."""

from __future__ import annotations

import os
from functools import lru_cache

from .._core.job import CRONLOCK, GUARDS, SOLO
from .._crontab.table import Row, cron_file_place, rows_in
from .._guard.cli.config_file import CONFIG_NAME, SYSTEM_CONFIG
from .._host import journals, launchers, records, users
from .._host.cron_service import find_cron_service
from .._host.crontabs import Crontabs
from .._host.install import Installer
from .._host.launchers import CRONCTL
from .._host.lock import host_lock, scratch_folder
from .._store.layout import Layout
from .results import Params, Result


def manage_guards(params: Params, check_mode: bool) -> Result:
    crontabs = Crontabs()
    layout = launchers.layout_for(params["bin_dir"])
    places = [cron_file_place(name) for name in params["cron_files"]]
    with host_lock(check_mode, scratch_folder(places)):
        rows = rows_in(crontabs.read_all(places))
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
    if row.entry:
        paths.append(row.entry.program)
    return any("\0" not in path and _is_same_file(path, layout.program(guard)) for path in paths)


@lru_cache(maxsize=None)
def _is_same_file(path: str, other: str) -> bool:
    """Either may be missing."""
    return os.path.realpath(path) == os.path.realpath(other)
