"""Installs, upgrades and removes the guards, without disturbing one that is starting or running."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Collection
from functools import cached_property

from .._core.job import CRONLOCK, GUARDS, SOLO
from .._guard.cli.config_file import CONFIG_NAME, SYSTEM_CONFIG
from .._refusal import Failure, Refusal
from . import activity, builder, files, guard_source, launchers, trial, users
from .code_folder import CodeFolder
from .launchers import Launcher, Layout
from .memory import once_per_task

SYSTEM_PYTHON = "/usr/bin/python3"
_LONGEST_INTERPRETER_PATH = 120
_CODE_FOLDER = re.compile(r"[0-9a-f]{16}")
_HAS_MODULE = (
    "import sys, importlib.util as util; sys.exit(sys.version_info < (3, 8) or not util.find_spec(sys.argv[1]))"
)


class Installer:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._pythons: dict[str, str | None] = {}
        for path in (layout.bin_dir, layout.lib, layout.state):
            files.require_trusted(path, "bin_dir")

    def why_no_redis_py(self) -> Failure | None:
        if self._python_for(CRONLOCK):
            return None
        return Failure(
            "cronlock needs redis-py, which no Python on this host has: use the role ops.cronlock.cronlock, install "
            f"the package python3-redis, or run `python3 -m venv {self._layout.venv} && {self._layout.venv}/bin/pip "
            "install redis`"
        )

    def why_blocked(self, guard: str) -> Failure | None:
        """Why the program that is in the guard's place must not be replaced."""
        program = self._layout.program(guard)
        if not os.path.exists(program) or launchers.is_ours(program):
            return None
        if not launchers.is_original(program, guard):
            return Failure(f"{program} is some other program, which will not be overwritten: choose another bin_dir")
        if guard == SOLO:
            return None
        beside = os.path.join(os.path.dirname(os.path.realpath(program)), CONFIG_NAME)
        if os.path.islink(program) and os.path.exists(beside):
            return Failure(
                f"{program} links to a script that reads {beside}, and ours would not: move that to {SYSTEM_CONFIG}"
            )
        # Without redis-py, the lines that use the original would stop running.
        return self.why_no_redis_py()

    def outdated(self, wanted: Collection[str]) -> list[str]:
        """Those of the wanted guards, and of any others of ours here, that need writing."""
        for guard in wanted:
            blocked = self.why_blocked(guard)
            if blocked:
                raise Refusal(blocked.reason)
        guards = [guard for guard in GUARDS if guard in wanted or launchers.is_ours(self._layout.program(guard))]
        code_is_whole = self._code.is_whole()
        replaceable = [guard for guard in guards if not self._must_stay(guard)]
        return [guard for guard in replaceable if not (code_is_whole and self._launcher_is_current(guard))]

    def warnings(self) -> list[str]:
        return [
            launchers.warning_of_newer(program)
            for program in map(self._layout.program, GUARDS)
            if launchers.edition_of(program) > launchers.own_edition()
        ]

    def why_unwritable(self) -> Failure | None:
        if users.is_root() or self._layout.is_writable():
            return None
        return Failure(
            f"{self._layout.bin_dir} has no current guards, and {users.current_user()} cannot install them there: "
            "run the role or ops.cronlock.cronlock_guards as root first, set become: true and name the job's user "
            "in `user`, or set bin_dir to a folder that this user can write"
        )

    def install(self, guards: Collection[str]) -> None:
        """No launcher changes until all have been proved."""
        failure = f"cannot install the guards in {self._layout.bin_dir}"
        unwritable = self.why_unwritable()
        if unwritable:
            raise Refusal(f"{failure}: {unwritable}")
        new_launchers = [self._launcher(guard) for guard in guards]
        try:
            self._code.write()
            for python in {launcher.python for launcher in new_launchers}:
                builder.build(self._code, python, [each.name for each in new_launchers if each.python == python])
            files.make_folder(self._layout.bin_dir)
            trial.prove(new_launchers, self._layout)
            for launcher in new_launchers:
                self._set_original_aside(launcher.name)
                text = launchers.launcher_text(launcher, self._layout)
                files.replace_file(self._layout.program(launcher.name), text, 0o755)
        except trial.TrialFailed as error:
            raise Refusal(f"{failure}, as they could not {error}. Any that were there stay as they were") from error
        except PermissionError as error:
            raise Refusal(f"{failure}: {error}: set become: true, or choose another bin_dir") from error
        except OSError as error:
            raise Refusal(f"{failure}: {error}: correct that") from error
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

    def launcher_python(self, guard: str) -> str:
        python = self._python_for(guard) or self._python_for(SOLO)
        if not python:
            raise Refusal(f"the guards need Python 3.8 or later, with ctypes: install it as {SYSTEM_PYTHON}")
        return python

    @cached_property
    def _code(self) -> CodeFolder:
        return CodeFolder(f"{self._layout.lib}/", guard_source.sources())

    def _must_stay(self, guard: str) -> bool:
        """A newer guard may run lines that ours could not. Root's guards serve other users unless they are older."""
        edition = launchers.edition_of(self._layout.program(guard))
        if edition == launchers.own_edition():
            return self.why_unwritable() is not None
        return edition > launchers.own_edition()

    def _launcher(self, guard: str) -> Launcher:
        return Launcher(guard, self.launcher_python(guard), self._code.path)

    def _launcher_is_current(self, guard: str) -> bool:
        return launchers.is_current(self._launcher(guard), self._layout)

    def _python_for(self, guard: str) -> str | None:
        if guard not in self._pythons:
            self._pythons[guard] = self._find_python(guard)
        return self._pythons[guard]

    def _find_python(self, guard: str) -> str | None:
        """The system's Python outlasts the one that Ansible uses today, which may be in someone's home."""
        candidates = [launchers.python_of(self._layout.program(guard)), SYSTEM_PYTHON, sys.executable]
        needed_module = "_ctypes"
        if guard == CRONLOCK:
            candidates.insert(0, f"{self._layout.venv}/bin/python3")
            needed_module = "redis"
        for python in dict.fromkeys(candidates):
            if _fits_first_line(python) and _has(python, needed_module):
                return python
        return None

    def _set_original_aside(self, guard: str) -> None:
        program = self._layout.program(guard)
        kept = self._layout.replaced_original(guard)
        if os.path.exists(program) and not launchers.is_ours(program):
            files.remove(kept)
            shutil.copy2(program, kept, follow_symlinks=False)

    def _is_in_use(self) -> bool:
        return activity.any_guard_runs_from(self._layout.bin_dir)

    def _remove_unused_code(self) -> None:
        if self._is_in_use():
            return
        launcher_texts = "".join(launchers.text_of(self._layout.program(guard)) for guard in GUARDS)
        for name in os.listdir(self._layout.lib):
            if _CODE_FOLDER.fullmatch(name) and name not in launcher_texts:
                shutil.rmtree(f"{self._layout.lib}/{name}", ignore_errors=True)


def _fits_first_line(python: str) -> bool:
    return 0 < len(python) <= _LONGEST_INTERPRETER_PATH and not re.search(r"\s", python)


@once_per_task
def _has(python: str, module: str) -> bool:
    if python == sys.executable and module == "_ctypes":
        return importlib.util.find_spec(module) is not None  # Saves starting it, in the usual case.
    return os.path.exists(python) and users.run([python, "-I", "-c", _HAS_MODULE, module]).succeeded
