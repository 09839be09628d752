"""Compiles each source file at most once on a host. This module is private to the collection.

Ansible sends source, which Python would compile at every task, and the installer again for the guards and for cronctl.
So a task takes what cronctl's folder has compiled from the same bytes, which saves the role 0.2 s, and the installer
takes what the task has, which saves it 0.4 s.
"""

from __future__ import annotations

import glob
import importlib.util
import marshal
import os
import stat
import sys
from functools import lru_cache
from types import CodeType

# Where root's cronctl has its code, unless bin_dir says otherwise. The options are not yet read when this is needed.
INSTALLED_PACKAGES = "/usr/local/lib/cronlock/cronctl-*/cronlock_guard"
_IN_PAYLOAD = "/ops/cronlock/plugins/module_utils/"
_UNCHECKED_HASH = (1).to_bytes(4, "little")  # The flags of a .pyc file that Python does not compare with its source.

_code_by_source: dict[bytes, CodeType] = {}


def code_of(path: str, source: bytes) -> CodeType:
    if source not in _code_by_source:
        _code_by_source[source] = _installed_code(path, source) or compile(source, path, "exec", dont_inherit=True)
    return _code_by_source[source]


def suits(python: str) -> bool:
    """Whether that program runs the bytecode that this process makes."""
    return os.path.realpath(python) == os.path.realpath(sys.executable) and not sys.flags.optimize


def write_beside(path: str, source: bytes) -> None:
    """Writes the .pyc file of `path` in one step, as a guard may be starting. The caller holds the host lock."""
    compiled = _compiled_path(path)
    draft = f"{compiled}.draft"
    with open(draft, "wb") as file:
        os.fchmod(file.fileno(), 0o644)
        file.write(_header_for(source) + marshal.dumps(code_of(path, source)))
    os.replace(draft, compiled)


def _installed_code(path: str, source: bytes) -> CodeType | None:
    if _IN_PAYLOAD not in path:
        return None
    name = path.rpartition(_IN_PAYLOAD)[2]
    header = _header_for(source)
    for package in _trusted_packages():
        try:
            with open(_compiled_path(f"{package}/{name}"), "rb") as file:
                code = marshal.loads(file.read()) if file.read(len(header)) == header else None
        except (OSError, EOFError, ValueError, TypeError):
            continue  # A file that is missing or damaged must not stop the task that would mend it.
        if isinstance(code, CodeType):
            return code
    return None


@lru_cache(maxsize=None)
def _trusted_packages() -> list[str]:
    return [package for package in glob.glob(INSTALLED_PACKAGES) if _is_roots_alone(package)]


def _is_roots_alone(folder: str) -> bool:
    """Whether no other user can change it, or any folder above it."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    is_open_to_others = bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != 0 or is_open_to_others:
        return False
    return folder == "/" or _is_roots_alone(os.path.dirname(folder))


def _header_for(source: bytes) -> bytes:
    return importlib.util.MAGIC_NUMBER + _UNCHECKED_HASH + importlib.util.source_hash(source)


def _compiled_path(path: str) -> str:
    folder, name = os.path.split(path)
    stem = os.path.splitext(name)[0]
    return f"{folder}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
