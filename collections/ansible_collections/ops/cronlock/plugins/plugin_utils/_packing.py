"""Speeds up Ansible's packing of a module. This module is private to the collection.

To learn what to send, Ansible parses every file that a module imports, and looks for a file for each imported name.
Here it parses only a list of the files that each of ours imports, which saves a playbook 0.2 s. What it sends is the
same. An Ansible that finds imports some other way is not affected.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ansible.executor import module_common

from ..module_utils._ctl.source import MODULE_UTILS, imported_by

_FOLDER = Path(__file__).parents[1] / "module_utils"


@contextmanager
def quick_packing() -> Iterator[None]:
    was_collecting = gc.isenabled()
    gc.disable()  # The garbage collector would go through the syntax trees again and again.
    vars(module_common)["compile"] = _compile_imports  # It hides the built-in function from that file alone.
    try:
        yield
    finally:
        del vars(module_common)["compile"]
        gc.freeze()  # Or it would go through them all at once. The process ends with the task.
        if was_collecting:
            gc.enable()


def _compile_imports(source: bytes, *arguments: Any, **options: Any) -> Any:
    package = _packages_by_source().get(source)
    if package is None:
        return compile(source, *arguments, **options)
    statements = [f"import {name}" for name in imported_by(source.decode(), package)]
    return compile("\n".join(statements), *arguments, **options)


@cache
def _packages_by_source() -> dict[bytes, str]:
    """Only the packages below module_utils, as they import nothing of Ansible's."""
    packages = {}
    for path in _FOLDER.glob("*/**/*.py"):
        packages[path.read_bytes()] = ".".join([MODULE_UTILS, *path.parent.relative_to(_FOLDER).parts])
    return packages
