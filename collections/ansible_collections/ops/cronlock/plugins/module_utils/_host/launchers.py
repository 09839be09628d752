"""Where the guards live on a host, and the small scripts that start them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from .._crontab.entry import SOLO
from . import files, users

SYSTEM_BIN = "/usr/local/bin"
SYSTEM_STATE = "/var/lib/cronlock"
PACKAGE = "cronlock_guard"
_SIGNATURE = "# Installed by the Ansible collection ops.cronlock, which will overwrite any change."
_LONGEST_LAUNCHER = 1 << 16


@dataclass(frozen=True)
class Layout:
    bin_dir: str

    @property
    def lib(self) -> str:
        parent, name = os.path.split(self.bin_dir)
        return os.path.join(parent, "lib", "cronlock") if name == "bin" else os.path.join(self.bin_dir, ".cronlock")

    @property
    def state(self) -> str:
        return SYSTEM_STATE if self.bin_dir == SYSTEM_BIN else f"{self.lib}/state"

    @property
    def venv(self) -> str:
        return f"{self.lib}/venv"

    def program(self, guard: str) -> str:
        return os.path.join(self.bin_dir, guard)

    def replaced_original(self, guard: str) -> str:
        return f"{self.lib}/{guard}.original"


def layout_for(bin_dir: str | None) -> Layout:
    default = SYSTEM_BIN if users.is_root() else os.path.expanduser(f"~{users.current_user()}/.local/bin")
    return Layout(os.path.abspath(bin_dir or default))


def layout_of(program: str) -> Layout:
    return Layout(os.path.dirname(program))


def launcher_text(guard: str, python: str, code_folder: str, layout: Layout) -> str:
    # Without site-packages, solo starts sooner. os._exit spares both the interpreter's clean-up.
    return (
        f"#!{python} {'-IS' if guard == SOLO else '-I'}\n"
        f"{_SIGNATURE}\n"
        f"# Compiled for {os.path.realpath(python)!a}.\n"
        "import posix, sys\n"
        f"sys.path.insert(0, {code_folder!a})\n"
        f"from {PACKAGE}.{guard} import main\n"
        f"posix._exit(main(sys.argv[1:], {layout.state!a}))\n"
    )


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
