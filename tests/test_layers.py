"""Imports point one way, only plugins and their base class know Ansible, and planning does no I/O."""

import ast
import importlib.util

import pytest

from support import COLLECTION

PLUGINS = COLLECTION / "plugins"
# Each part, and what it may import besides itself. The longest name that fits a file is its part.
PURE = ["_core", "_refusal", "_crontab", "_plan"]
MAY_IMPORT = {
    "_core": [],
    "_bytecode": [],
    "_python": ["_bytecode"],
    "_refusal": ["_core"],
    "_crontab": ["_core", "_refusal"],
    "_plan": ["_core", "_refusal", "_crontab"],
    "_guard": ["_core", "_guard.locks", "_guard.process", "_guard.reports"],
    "_guard.process": ["_core", "_guard"],
    "_guard.reports": ["_core", "_guard"],
    "_guard.locks": ["_core", "_guard", "_guard.process", "_guard.reports"],
    "_guard.cli": ["_core", "_guard", "_guard.locks", "_guard.process", "_guard.reports"],
    "_host": [*PURE, "_bytecode", "_guard", "_guard.cli", "_guard.locks", "_guard.process", "_guard.reports"],
    "_tasks": [*PURE, "_host", "_guard", "_guard.cli", "_guard.locks", "_guard.process", "_guard.reports"],
    "_ctl": [*PURE, "_host", "_tasks", "_guard", "_guard.reports"],
    "_terminal": ["ansible"],
    "_fleet": ["ansible", *PURE, "_guard.locks"],
    "_export": [*PURE, "_fleet"],
    "_discreet": ["ansible", "_plan"],
    "modules": ["ansible", "_discreet", "_python", "_plan", "_tasks", "_ctl"],
    "_packing": ["ansible", "_ctl"],
    "_cronctl": ["_ctl", "_host"],
    "action": ["ansible", "_packing", "_cronctl", "_terminal", *PURE, "_fleet", "_export"],
    "lookup": ["ansible", *PURE, "_fleet"],
    "doc_fragments": [],
}
WITHOUT_IO = {"__future__", "binascii", "bisect", "collections", "contextlib", "dataclasses", "difflib", "functools"}
WITHOUT_IO |= {"hashlib", "itertools", "os", "re", "shlex", "string", "sys", "time", "typing"}
PURE_PARTS_OF = {
    "os": ("os.fsencode", "os.fsdecode", *(f"os.path.{name}" for name in ("basename", "join", "normpath", "split"))),
    "time": ("time.gmtime", "time.strftime"),
}


def part_of(module):
    name = module.removeprefix("plugins.").removeprefix("module_utils.").removeprefix("plugin_utils.")
    parts = [part for part in [*MAY_IMPORT, "ansible"] if f"{name}.".startswith(f"{part}.")]
    return max(parts, key=len, default=None)


def sources(part=None):
    for path in sorted(PLUGINS.rglob("*.py")):
        module = ".".join(path.relative_to(COLLECTION).with_suffix("").parts)
        if part in (None, part_of(module)):
            yield module, ast.parse(path.read_text())


def imports_in(module, tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    wrong = [
        f"{module} imports {imported}"
        for module, tree in sources()
        for imported in imports_in(module, tree)
        if part_of(imported) not in (None, part_of(module), *MAY_IMPORT[part_of(module)])
    ]
    assert wrong == []


@pytest.mark.parametrize("part", PURE)
def test_planning_does_no_io(part):
    wrong = []
    for module, tree in sources(part):
        libraries = {name.partition(".")[0] for name in imports_in(module, tree) if part_of(name) is None}
        wrong += (f"{module} imports {name}" for name in libraries - WITHOUT_IO)
        for call in (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)):
            if call == "open" or call not in PURE_PARTS_OF.get(call.partition(".")[0], [call]):
                wrong.append(f"{module} calls {call}")
    assert wrong == []
