"""Installs, upgrades and removes the runtime and its programs, without disturbing one that is starting or running."""

from __future__ import annotations

import glob
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Collection, Sequence
from functools import lru_cache

from ..._model.job import CRONLOCK, SOLO
from ..._model.problems import Problem, Refusal
from ..._store.layout import PACKAGE, Layout, fingerprint_of, is_whole, sources_in
from ..._store.settings import CONFIG_NAME, SYSTEM_CONFIG
from ..._store.system import VERSION
from .. import activity, files, users
from . import launchers
from .launchers import CRONCTL, PROGRAMS, Launcher

SYSTEM_PYTHON = "/usr/bin/python3"
_OWN_PACKAGE = os.path.abspath(__file__).rsplit("/", 3)[0]
_LONGEST_INTERPRETER_PATH = 120
_CODE_FOLDER = re.compile(r"(cronctl-)?[0-9a-f]{16}")
_HAS_MODULE = (
    "import sys, importlib.util as util; sys.exit(sys.version_info < (3, 8) or not util.find_spec(sys.argv[1]))"
)
# That compiles every file too. A guard loads some only when it skips or reports, which no trial run would reach.
_LOAD_ALL = "import sys; sys.path.insert(0, sys.argv[1]); [__import__(name) for name in sys.argv[2:]]"
_TRIAL_OUTPUT = "the trial job ran"


class _TrialFailed(Exception):
    """What the new code could not do."""


class Installer:
    """It installs the code that it is running from, in a folder named by its fingerprint."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._pythons: dict[str, str | None] = {}
        self._sources = sources_in(_OWN_PACKAGE)
        self._folder = f"{layout.lib}/{fingerprint_of(self._sources)}"
        for path in (layout.bin_dir, layout.lib, layout.state):
            files.require_trusted(path, "bin_dir")

    def why_no_redis_py(self) -> Problem | None:
        if self._python_for(CRONLOCK):
            return None
        return Problem(
            "cronlock needs redis-py, which no Python on this host has",
            "use the role ops.cronlock.cronlock, install "
            f"the package python3-redis, or run `python3 -m venv {self._layout.venv} && {self._layout.venv}/bin/pip "
            "install redis`",
        )

    def why_blocked(self, guard: str) -> Problem | None:
        """Why the program that is in the guard's place must not be replaced."""
        program = self._layout.program(guard)
        if not os.path.exists(program) or launchers.is_ours(program):
            return None
        if guard == CRONCTL or not launchers.is_original(program, guard):
            return Problem(f"{program} is some other program, which will not be overwritten", "choose another bin_dir")
        if guard == SOLO:
            return None
        beside = os.path.join(os.path.dirname(os.path.realpath(program)), CONFIG_NAME)
        if os.path.islink(program) and os.path.exists(beside):
            return Problem(
                f"{program} links to a script that reads {beside}, and ours would not", f"move that to {SYSTEM_CONFIG}"
            )
        # Without redis-py, the lines that use the original would stop running.
        return self.why_no_redis_py()

    def outdated(self, guards: Collection[str]) -> list[str]:
        """Return the programs that need writing: of those guards, cronctl, and any others of ours that are here."""
        for guard in guards:
            blocked = self.why_blocked(guard)
            if blocked:
                raise Refusal(blocked.message)
        # Jobs run without cronctl, so it is only wanted where it can be had.
        can_have_cronctl = not self.why_blocked(CRONCTL) and not self.why_unwritable()
        wanted = [*guards, CRONCTL] if can_have_cronctl else guards
        names = [name for name in PROGRAMS if name in wanted or launchers.is_ours(self._layout.program(name))]
        code_is_whole = is_whole(self._folder)
        replaceable = [name for name in names if not self._must_stay(name)]
        return [name for name in replaceable if not (code_is_whole and self._launcher_is_current(name))]

    def warnings(self) -> list[str]:
        programs = map(self._layout.program, PROGRAMS)
        newer = [program for program in programs if launchers.edition_of(program) > launchers.own_edition()]
        blocked = [f"cronctl was not installed: {why}" for why in [self.why_blocked(CRONCTL)] if why]
        return [*map(launchers.warning_of_newer, newer), *blocked]

    def why_unwritable(self) -> Problem | None:
        if users.is_root() or self._layout.is_writable():
            return None
        return Problem(
            f"{self._layout.bin_dir} has no current guards, and {users.current_user()} cannot install them there",
            "run the role or ops.cronlock.cronlock_guards as root first, set become: true and name the job's user "
            "in `user`, or set bin_dir to a folder that this user can write",
        )

    def install(self, programs: Collection[str]) -> None:
        """No launcher changes until all have been proved."""
        failure = f"cannot install the guards in {self._layout.bin_dir}"
        unwritable = self.why_unwritable()
        if unwritable:
            raise Refusal(f"{failure}: {unwritable}")
        new_launchers = [self._launcher(name) for name in programs]
        old_texts = self._launcher_texts()
        try:
            self._copy_code()
            for python in {launcher.python for launcher in new_launchers}:
                self._load_code(python)
            files.make_folder(self._layout.bin_dir)
            self._try_out(new_launchers)
            for launcher in new_launchers:
                self._set_original_aside(launcher.name)
                text = launchers.launcher_text(launcher, self._layout)
                files.replace_file(self._layout.program(launcher.name), text, 0o755)
        except _TrialFailed as error:
            raise Refusal(f"{failure}, as they could not {error}. Any that were there stay as they were") from error
        except PermissionError as error:
            raise Refusal(f"{failure}: {error}: set become: true, or choose another bin_dir") from error
        except OSError as error:
            raise Refusal(f"{failure}: {error}: correct that") from error
        self._remove_unused_code(old_texts)

    def uninstall(self, guards: Collection[str]) -> None:
        for guard in guards:
            if os.path.lexists(self._layout.replaced_original(guard)):
                os.replace(self._layout.replaced_original(guard), self._layout.program(guard))
            else:
                files.remove(self._layout.program(guard))
        if not any(launchers.is_ours(self._layout.program(name)) for name in PROGRAMS) and not self._is_in_use():
            for folder in (self._layout.state, self._layout.lib):
                shutil.rmtree(folder, ignore_errors=True)

    def launcher_python(self, guard: str) -> str:
        python = self._python_for(guard) or self._python_for(SOLO)
        if not python:
            raise Refusal(f"the guards need Python 3.8 or later, with ctypes: install it as {SYSTEM_PYTHON}")
        return python

    def _copy_code(self) -> None:
        """Times are kept, so that what this task has compiled need not be compiled again."""
        package = f"{self._folder}/{PACKAGE}"
        if is_whole(self._folder):
            return
        for stray in sources_in(package).keys() - self._sources.keys():
            files.remove(f"{package}/{stray}")
        compiled = glob.glob(f"{glob.escape(_OWN_PACKAGE)}/_*/**/*.pyc", recursive=True)
        for source in [*(f"{_OWN_PACKAGE}/{name}" for name in self._sources), *compiled]:
            copy = package + source[len(_OWN_PACKAGE) :]
            files.make_folder(os.path.dirname(copy))
            shutil.copy2(source, copy + files.TEMPORARY_SUFFIX)
            os.chmod(copy + files.TEMPORARY_SUFFIX, 0o644)
            os.replace(copy + files.TEMPORARY_SUFFIX, copy)  # A guard may be starting from a damaged folder.

    def _load_code(self, python: str) -> None:
        modules = [f"{PACKAGE}/{name[:-3]}".replace("/", ".") for name in self._sources if "__init__" not in name]
        with files.usual_umask():
            _require_success([python, "-IS", "-c", _LOAD_ALL, self._folder, *modules], "load their code")
        for path in glob.glob(f"{glob.escape(self._folder)}/**/*.py*", recursive=True):
            with open(path, "rb") as file:
                os.fsync(file.fileno())

    def _try_out(self, new_launchers: Sequence[Launcher]) -> None:
        """cronlock runs no job without a Redis, so solo tries the code that they share on each Python."""
        for launcher in new_launchers:
            self._try(launcher, ["--version"], "start", VERSION)
        job = ["-noport", "-norecord", "/bin/sh", "-c", f"echo {_TRIAL_OUTPUT}"]
        for solo in dict.fromkeys(launcher._replace(name=SOLO) for launcher in new_launchers):
            self._try(solo, job, "run a job", _TRIAL_OUTPUT)

    def _try(self, launcher: Launcher, arguments: Sequence[str], purpose: str, expected: str) -> None:
        candidate = self._layout.program(f".{launcher.name}.trial")
        try:
            files.replace_file(candidate, launchers.launcher_text(launcher, self._layout), 0o700)
            _require_success([candidate, *arguments], purpose, expected)
        finally:
            files.remove(candidate)

    def _must_stay(self, guard: str) -> bool:
        """A newer guard may run lines that ours could not. Root's guards serve other users unless they are older."""
        edition = launchers.edition_of(self._layout.program(guard))
        if edition == launchers.own_edition():
            return self.why_unwritable() is not None
        return edition > launchers.own_edition()

    def _launcher(self, guard: str) -> Launcher:
        return Launcher(guard, self.launcher_python(guard), self._folder)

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

    def _launcher_texts(self) -> str:
        return "".join(launchers.text_of(self._layout.program(name)) for name in PROGRAMS)

    def _remove_unused_code(self, old_texts: str) -> None:
        """What the old launchers named stays until the next upgrade, as a program may be starting from it."""
        if self._is_in_use():
            return
        in_use = old_texts + self._launcher_texts()
        for name in os.listdir(self._layout.lib):
            if _CODE_FOLDER.fullmatch(name) and name not in in_use:
                shutil.rmtree(f"{self._layout.lib}/{name}", ignore_errors=True)


def _require_success(argv: Sequence[str], purpose: str, expected: str = "") -> None:
    done = users.run(argv)
    if not done.succeeded or expected not in done.stdout:
        reason = done.last_error or f"exit code {done.exit_code}, and the output {done.stdout!r}"
        raise _TrialFailed(f"{purpose} ({reason})")


def _fits_first_line(python: str) -> bool:
    return 0 < len(python) <= _LONGEST_INTERPRETER_PATH and not re.search(r"\s", python)


@lru_cache(maxsize=None)
def _has(python: str, module: str) -> bool:
    if python == sys.executable and module == "_ctypes":
        return importlib.util.find_spec(module) is not None  # Saves starting it, in the usual case.
    return os.path.exists(python) and users.run([python, "-I", "-c", _HAS_MODULE, module]).succeeded
