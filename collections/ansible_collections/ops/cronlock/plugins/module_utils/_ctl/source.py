"""cronctl's source code, with all that it imports, as Ansible sent it along with the module."""

from __future__ import annotations

import ast
import importlib.util
import re
from collections.abc import Iterator

from .._host.guard_source import is_package, source_of

MODULE_UTILS = __name__.rsplit(".", 2)[0]
# Parsing only these is much quicker than parsing whole files.
_RELATIVE_IMPORT = re.compile(r"^ *(from \.[\w.]* import (?:\([^)]*\)|.*))", re.MULTILINE)


def _import_cronctl() -> None:
    """Ansible sends only what an import statement names. A task need not run this one, and saves 0.1 s."""
    from . import main  # noqa: F401  # pylint: disable=unused-import


def sources() -> dict[str, str]:
    """The text of each file, by its path in the installed package."""
    found = {"__init__.py": ""}
    seen = {MODULE_UTILS}
    wanted = [f"{MODULE_UTILS}._ctl.main"]
    while wanted:
        name = wanted.pop()
        if name in seen:
            continue
        seen.add(name)
        parts = _parts_of(name)
        parent = name.rpartition(".")[0]
        wanted.append(parent)
        if is_package(parts):
            found["/".join(parts) + "/__init__.py"] = source_of(parts)
        else:
            text = source_of(parts)
            found["/".join(parts) + ".py"] = text
            wanted += imported_by(text, parent)
    return found


def imported_by(text: str, package: str) -> Iterator[str]:
    for statement in ast.parse("\n".join(_RELATIVE_IMPORT.findall(text))).body:
        if isinstance(statement, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            if is_package(_parts_of(origin)):
                yield from (f"{origin}.{module.name}" for module in statement.names)
            else:
                yield origin


def _parts_of(name: str) -> list[str]:
    return name[len(MODULE_UTILS) :].split(".")[1:]
