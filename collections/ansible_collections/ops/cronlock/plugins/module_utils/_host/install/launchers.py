"""Where the guards and cronctl live on a host, and the small scripts that start them."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..._model.job import CRONLOCK, GUARDS, SOLO
from ..._store.layout import PACKAGE, SYSTEM_BIN, Layout, home_layout
from ..._store.system import VERSION
from .. import files, users

CRONCTL = "cronctl"
PROGRAMS = (*GUARDS, CRONCTL)
# Orders the guards of one version of the collection. Raise it when they learn a flag, a setting or an outcome.
REVISION = 3
KNOWS_FLEET_PAUSES = 3
# Every checkout, older or newer, must be able to read this line and the signature.
_EDITION_LINE = re.compile(r"^# Version (\d+)\.(\d+)\.(\d+)\S*, revision (\d+)\.$", re.MULTILINE)
_SIGNATURE = "# Installed by the Ansible collection ops.cronlock, which will overwrite any change."
_LONGEST_LAUNCHER = 1 << 16


class Edition(NamedTuple):
    """How new a guard is. The greater is the newer."""

    major: int
    minor: int
    patch: int
    revision: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}, revision {self.revision}"


class Launcher(NamedTuple):
    name: str  # A guard, or cronctl.
    python: str
    code_folder: str

    @property
    def python_flags(self) -> str:
        return "-I" if self.name == CRONLOCK else "-IS"  # Without site-packages, Python starts sooner.


def layout_for(bin_dir: str | None) -> Layout:
    if bin_dir:
        return Layout(os.path.abspath(bin_dir))
    if users.is_root():
        return Layout(SYSTEM_BIN)
    own = home_layout()
    has_own_guards = any(is_ours(own.program(guard)) for guard in GUARDS)
    # A user such as www-data cannot write in their own home, and uses root's guards.
    return own if has_own_guards or own.is_writable() else Layout(SYSTEM_BIN)


def layout_of(program: str) -> Layout:
    return Layout(os.path.dirname(program))


def launcher_text(launcher: Launcher, layout: Layout) -> str:
    if launcher.name == CRONCTL:
        module = "_cronctl.main"
        arguments = "sys.argv[1:]"
    else:
        module = "_guard.main"
        arguments = f"{launcher.name!a}, sys.argv[1:], {layout.state!a}"
    # _exit spares the program the interpreter's clean-up.
    return (
        f"#!{launcher.python} {launcher.python_flags}\n"
        f"{_SIGNATURE}\n"
        f"{own_edition_line()}\n"
        f"# Compiled for {os.path.realpath(launcher.python)!a}.\n"
        "import posix, sys\n"
        f"sys.path.insert(0, {launcher.code_folder!a})\n"
        f"from {PACKAGE}.{module} import main\n"
        f"posix._exit(main({arguments}))\n"
    )


def is_current(launcher: Launcher, layout: Layout) -> bool:
    program = layout.program(launcher.name)
    return text_of(program) == launcher_text(launcher, layout) and os.stat(program).st_mode & 0o555 == 0o555


def warning_of_newer(program: str) -> str:
    return (
        f"{program} is newer ({edition_of(program)}) than this copy of ops.cronlock ({own_edition()}), so it stays: "
        "upgrade the collection, or remove that file to go back"
    )


def own_edition() -> Edition:
    return _edition_in(own_edition_line())


def edition_of(program: str) -> Edition:
    return _edition_in(text_of(program) if is_ours(program) else "")


def text_of(program: str) -> str:
    return files.text_or_none(program, _LONGEST_LAUNCHER) or ""


def is_ours(program: str) -> bool:
    return _SIGNATURE in text_of(program)[:400]


def is_original(program: str, guard: str) -> bool:
    """Whether it is the well-known script that ours is a drop-in for."""
    text = text_of(program)
    return text.startswith("#!") and bool(re.search(r"\$port\b" if guard == SOLO else "CRONLOCK_", text))


def python_of(program: str) -> str:
    return text_of(program)[2:].partition(" ")[0] if is_ours(program) else ""


def own_edition_line() -> str:
    return f"# Version {VERSION}, revision {REVISION}."


def _edition_in(text: str) -> Edition:
    """The first launchers name none, and are the oldest."""
    found = _EDITION_LINE.search(text)
    return Edition(*map(int, found.groups())) if found else Edition(0, 0, 0, 0)
