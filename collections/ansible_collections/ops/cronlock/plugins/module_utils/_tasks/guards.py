"""The steps of cronlock_guards."""

from __future__ import annotations

import os

from .._crontab.entry import CRONLOCK, GUARDS
from .._crontab.table import Row, cron_file_path
from .._guard.config_file import CONFIG_NAME, SYSTEM_CONFIG
from .._host import launchers, records, users
from .._host.activity import Activity
from .._host.crontabs import Crontabs
from .._host.install import Installer
from .._host.launchers import Layout
from .._host.lock import host_lock, scratch_folder
from .results import Params, Result


def manage_guards(params: Params, check_mode: bool) -> Result:
    crontabs, layout = Crontabs(), launchers.layout_for(params["bin_dir"])
    places = [(cron_file_path(name), "") for name in params["cron_files"]]
    with host_lock(check_mode, scratch_folder(places)):
        rows = [row for table in crontabs.read_all(places) if not table.is_stray for row in table.rows]
        callers = {guard: [row for row in rows if _calls(row, guard, layout)] for guard in GUARDS}
        installer = Installer(layout)
        step = _install if params["state"] == "present" else _uninstall
        result = step(installer, layout, callers, check_mode)
    beside = os.path.join(layout.bin_dir, CONFIG_NAME)
    return {
        **result,
        "cron_installed": crontabs.program is not None,
        "cron_running": Activity().cron_is_running(),
        "cron_enabled": _starts_at_boot(),
        "redis_py": installer.has_redis_py(),
        "venv": layout.venv,
        "venv_in_use": launchers.python_of(layout.program(CRONLOCK)).startswith(layout.venv),
        "cronlock_called": bool(callers[CRONLOCK]),
        "config_path": beside if os.path.lexists(beside) or not users.is_root() else SYSTEM_CONFIG,
    }


def _install(installer: Installer, layout: Layout, callers: dict[str, list[Row]], check_mode: bool) -> Result:
    blocked = {guard: installer.why_blocked(guard) for guard in GUARDS}
    outdated = installer.outdated([guard for guard in GUARDS if not blocked[guard]])
    places = records.missing_places(layout, (row for rows in callers.values() for row in rows if not row.entry))
    warnings = [f"{guard} was not installed: {reason}" for guard, reason in blocked.items() if reason]
    if outdated and not check_mode:
        installer.install(outdated)
    failures = [] if check_mode else records.make_places(places)
    return {"changed": bool(outdated) or len(places) > len(failures), "warnings": warnings + failures}


def _uninstall(installer: Installer, layout: Layout, callers: dict[str, list[Row]], check_mode: bool) -> Result:
    ours = [guard for guard in GUARDS if launchers.is_ours(layout.program(guard))]
    kept = [guard for guard in ours if callers[guard]]
    unused = [guard for guard in ours if guard not in kept]
    if not check_mode:
        installer.uninstall(unused)
    warnings = [f"{layout.program(guard)} stays for as long as {callers[guard][0].where} calls it" for guard in kept]
    return {"changed": bool(unused), "kept": kept, "warnings": warnings}


def _calls(row: Row, guard: str, layout: Layout) -> bool:
    """In doubt, yes: a bare name, or a path with a variable in it, may be ours."""
    words = [call.program for call in row.calls if call.guard == guard]
    if any(not word.value.startswith("/") or not word.is_literal() for word in words):
        return True
    paths = [word.value for word in words] + ([row.entry.program] if row.entry else [])
    return any("\0" not in path and os.path.realpath(path) == os.path.realpath(layout.program(guard)) for path in paths)


def _starts_at_boot() -> bool:
    units = [f"/etc/systemd/system/multi-user.target.wants/{name}.service" for name in ("cron", "crond")]
    return not os.path.isdir("/run/systemd/system") or any(map(os.path.lexists, units))
