"""Installs, upgrades and removes the guards, without disturbing one that is starting or running."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator

from .._crontab.entry import CRONLOCK, GUARDS, SOLO
from .._guard.config_file import CONFIG_NAME, SYSTEM_CONFIG
from .._refusal import Refusal
from . import activity, files, guard_source, launchers, users
from .launchers import Layout

SYSTEM_PYTHON = "/usr/bin/python3"
_LONGEST_INTERPRETER_PATH = 120
_CODE_FOLDER = re.compile(r"[0-9a-f]{16}")
_PROBE = "import sys, importlib.util as util; sys.exit(sys.version_info < (3, 8) or not util.find_spec(sys.argv[1]))"


class Installer:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._code_folder = f"{layout.lib}/{guard_source.fingerprint()}"
        self._pythons: dict[str, str] = {}
        for path in (layout.bin_dir, layout.lib, layout.state):
            files.require_trusted(path, "bin_dir")

    def has_redis_py(self) -> bool:
        return bool(self._python_for(CRONLOCK))

    def redis_py_advice(self) -> str:
        return (
            "cronlock needs redis-py, which no Python on this host has: use the role ops.cronlock.cronlock, install "
            f"the package python3-redis, or run `python3 -m venv {self._layout.venv} && {self._layout.venv}/bin/pip "
            "install redis`"
        )

    def why_blocked(self, guard: str) -> str:
        program = self._layout.program(guard)
        if not os.path.exists(program) or launchers.is_ours(program):
            return ""
        if not launchers.is_original(program, guard):
            return f"{program} is some other program, which will not be overwritten: choose another bin_dir"
        beside = os.path.join(os.path.dirname(os.path.realpath(program)), CONFIG_NAME)
        if guard == CRONLOCK and os.path.islink(program) and os.path.exists(beside):
            return f"{program} links to a script that reads {beside}, and ours would not: move that to {SYSTEM_CONFIG}"
        # Lines that use the original would stop running.
        return self.redis_py_advice() if guard == CRONLOCK and not self.has_redis_py() else ""

    def outdated(self, wanted: Collection[str]) -> list[str]:
        """Those of the wanted guards, and of any others of ours here, that need writing."""
        for guard in wanted:
            if self.why_blocked(guard):
                raise Refusal(self.why_blocked(guard))
        guards = [guard for guard in GUARDS if guard in wanted or launchers.is_ours(self._layout.program(guard))]
        code_is_whole = next(self._differing_sources(), None) is None
        return [guard for guard in guards if not (code_is_whole and self._launcher_is_current(guard))]

    def install(self, guards: Collection[str]) -> None:
        try:
            files.make_folder(f"{self._package}/__pycache__")
            for path, text in self._differing_sources():
                files.replace_file(path, text, 0o644)
            for python in {self._launcher_python(guard) for guard in guards}:
                self._compile(python)
            files.make_folder(self._layout.bin_dir)
            for guard in guards:
                self._set_original_aside(guard)
                files.replace_file(self._layout.program(guard), self._launcher(guard), 0o755)
        except OSError as error:
            fix = (
                "set become: true, or choose another bin_dir" if isinstance(error, PermissionError) else "correct that"
            )
            raise Refusal(f"cannot install the guards in {self._layout.bin_dir}: {error}: {fix}") from error
        self._remove_unused_code()

    def uninstall(self, guards: Collection[str]) -> None:
        for guard in guards:
            if os.path.lexists(self._layout.replaced_original(guard)):
                os.replace(self._layout.replaced_original(guard), self._layout.program(guard))
            else:
                files.remove(self._layout.program(guard))
        if not any(launchers.is_ours(self._layout.program(guard)) for guard in GUARDS) and not self._is_in_use():
            for folder in (self._layout.state, self._layout.lib):
                shutil.rmtree(folder, ignore_errors=True)

    @property
    def _package(self) -> str:
        return f"{self._code_folder}/{launchers.PACKAGE}"

    def _differing_sources(self) -> Iterator[tuple[str, str]]:
        for name, text in guard_source.sources().items():
            if files.text_or_none(f"{self._package}/{name}") != text:
                yield f"{self._package}/{name}", text

    def _launcher(self, guard: str) -> str:
        return launchers.launcher_text(guard, self._launcher_python(guard), self._code_folder, self._layout)

    def _launcher_is_current(self, guard: str) -> bool:
        program = self._layout.program(guard)
        return launchers.text_of(program) == self._launcher(guard) and os.stat(program).st_mode & 0o555 == 0o555

    def _launcher_python(self, guard: str) -> str:
        python = self._python_for(guard) or self._python_for(SOLO)
        if not python:
            raise Refusal(f"the guards need Python 3.8 or later, with ctypes: install it as {SYSTEM_PYTHON}")
        return python

    def _python_for(self, guard: str) -> str:
        """The system's Python outlasts the one that Ansible uses today, which may be in someone's home."""
        if guard not in self._pythons:
            own = [f"{self._layout.venv}/bin/python3"] if guard == CRONLOCK else []
            candidates = [*own, launchers.python_of(self._layout.program(guard)), SYSTEM_PYTHON, sys.executable]
            module = "redis" if guard == CRONLOCK else "_ctypes"
            self._pythons[guard] = next((path for path in dict.fromkeys(candidates) if _has(path, module)), "")
        return self._pythons[guard]

    def _compile(self, python: str) -> None:
        # The folder's name is the hash of its source, so no launch need check the source again.
        argv = [python, "-IS", "-m", "compileall", "-qf", "--invalidation-mode", "unchecked-hash", self._package]
        code, output, errors = users.run(argv)
        if code:
            raise OSError(f"{python} cannot compile them: {' '.join((errors or output).split())[-200:]}")
        for entry in os.scandir(f"{self._package}/__pycache__"):
            with open(entry.path, "rb") as file:
                os.fchmod(file.fileno(), 0o644)
                os.fsync(file.fileno())

    def _set_original_aside(self, guard: str) -> None:
        program, kept = self._layout.program(guard), self._layout.replaced_original(guard)
        if os.path.exists(program) and not launchers.is_ours(program):
            files.remove(kept)
            shutil.copy2(program, kept, follow_symlinks=False)

    def _is_in_use(self) -> bool:
        return activity.any_guard_runs_from(self._layout.bin_dir)

    def _remove_unused_code(self) -> None:
        if self._is_in_use():
            return
        for name in os.listdir(self._layout.lib):
            if _CODE_FOLDER.fullmatch(name) and name != guard_source.fingerprint():
                shutil.rmtree(f"{self._layout.lib}/{name}", ignore_errors=True)


def _has(python: str, module: str) -> bool:
    fits_first_line = 0 < len(python) <= _LONGEST_INTERPRETER_PATH and not re.search(r"\s", python)
    if fits_first_line and python == sys.executable and module == "_ctypes":
        return importlib.util.find_spec(module) is not None  # Saves starting it, in the usual case.
    return fits_first_line and os.path.exists(python) and users.run([python, "-I", "-c", _PROBE, module])[0] == 0
