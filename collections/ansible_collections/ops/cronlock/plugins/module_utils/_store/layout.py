"""Where the runtime lives on a host, and whether a copy of it is the one that a task wants."""

from __future__ import annotations

import glob
import hashlib
import os
import pwd
import stat
from typing import NamedTuple

SYSTEM_BIN = "/usr/local/bin"
SYSTEM_STATE = "/var/lib/cronlock"
PACKAGE = "cronlock_runtime"


class Layout(NamedTuple):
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

    def program(self, name: str) -> str:
        return os.path.join(self.bin_dir, name)

    def replaced_original(self, guard: str) -> str:
        return f"{self.lib}/{guard}.original"

    def is_writable(self) -> bool:
        return _can_write_in(self.bin_dir) and _can_write_in(self.lib)


def home_layout() -> Layout:
    """Return the layout of a user who installs without root."""
    try:
        home = pwd.getpwuid(os.geteuid()).pw_dir
    except KeyError:
        home = "/"
    return Layout(os.path.abspath(f"{home}/.local/bin"))


def sources_in(package: str) -> dict[str, bytes]:
    """Return the text of each of the runtime's files, by its path below `package`."""
    sources = {}
    for path in sorted(glob.glob(f"{glob.escape(package)}/_*/**/*.py", recursive=True)):
        with open(path, "rb") as file:
            sources[path[len(package) + 1 :]] = file.read()
    return sources


def fingerprint_of(sources: dict[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name, text in sources.items():
        digest.update(b"%s %d\n%s" % (os.fsencode(name), len(text), text))
    return digest.hexdigest()[:16]


def is_whole(folder: str) -> bool:
    """Whether an installed runtime still has the fingerprint that its folder is named after."""
    try:
        return fingerprint_of(sources_in(f"{folder}/{PACKAGE}")) == os.path.basename(folder)
    except OSError:
        return False


def untrusted_part(path: str, writers: int = stat.S_IWOTH, links_left: int = 20) -> str | None:
    """Return a folder or link on the way to `path` with which another user could send us elsewhere.

    `writers` are the bits of a folder's mode that count as opening it to others.
    """
    reached = "/"
    for name in filter(None, path.split("/")):
        reached = os.path.normpath(os.path.join(reached, name))
        try:
            status = os.lstat(reached)
        except OSError:
            return None
        if _is_controlled_by_others(status, writers):
            return reached
        if stat.S_ISLNK(status.st_mode):
            target = os.path.join(os.path.dirname(reached), os.readlink(reached))
            found = untrusted_part(target, writers, links_left - 1) if links_left else reached
            if found:
                return found
            reached = os.path.realpath(reached)
    return None


def _is_controlled_by_others(status: os.stat_result, writers: int) -> bool:
    if stat.S_ISREG(status.st_mode):
        return False  # A plain file leads nowhere else.
    if status.st_uid not in (0, os.geteuid()):
        return True
    is_open = bool(status.st_mode & writers) and not status.st_mode & stat.S_ISVTX
    return stat.S_ISDIR(status.st_mode) and is_open


def _can_write_in(folder: str) -> bool:
    """Whether we can write there, or make it."""
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    return os.access(folder, os.W_OK | os.X_OK)
