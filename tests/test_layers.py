"""Imports point one way and never in a circle, only the edge knows Ansible, and planning does no I/O."""

import ast
import graphlib
import importlib.util

import pytest

from support import COLLECTION

PLUGINS = COLLECTION / "plugins"
PURE = ["_model", "_crontab", "_plan"]
RUNTIME = [*PURE, "_store", "_host", "_operations"]
# Each part, and what it may import besides itself. Nothing may import _guard or _cronctl, which are programs.
MAY_IMPORT = {
    "_model": [],
    "_store": ["_model"],
    "_guard": ["_model", "_store"],
    "_crontab": ["_model"],
    "_plan": ["_model", "_crontab"],
    "_host": [*PURE, "_store"],
    "_operations": RUNTIME,
    "_cronctl": RUNTIME,
    "_python": [],
    "_module": ["ansible", "_store"],
    "modules": ["_python", "_module", "_model"],
    "plugin_utils": ["ansible", *PURE, "_store"],
    "action": ["ansible", *PURE, "plugin_utils"],
    "lookup": ["ansible", *PURE, "plugin_utils"],
    "doc_fragments": [],
}
WITHOUT_IO = {"__future__", "binascii", "bisect", "calendar", "collections", "contextlib", "dataclasses", "difflib"}
WITHOUT_IO |= {
    "enum",
    "functools",
    "hashlib",
    "heapq",
    "itertools",
    "json",
    "os",
    "re",
    "shlex",
    "string",
    "sys",
    "time",
}
WITHOUT_IO |= {"typing", "unicodedata"}
PATH_FUNCTIONS = ("basename", "dirname", "expanduser", "expandvars", "join", "normpath", "split")
PURE_PARTS_OF = {
    "os": ("os.fsencode", "os.fsdecode", *(f"os.path.{name}" for name in PATH_FUNCTIONS)),
    "time": ("time.gmtime", "time.strftime", "time.strptime"),
}


def part_of(module):
    name = module.removeprefix("plugins.").removeprefix("module_utils.").partition(".")[0]
    return name if name in (*MAY_IMPORT, "ansible") else None


def sources(part=None):
    for path in sorted(PLUGINS.rglob("*.py")):
        module = ".".join(path.relative_to(COLLECTION).with_suffix("").parts)
        if part in (None, part_of(module)):
            yield module, ast.parse(path.read_text())


def imports_in(module, tree):
    """Even those inside a function, or only for types."""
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


def test_no_files_import_each_other_in_a_circle():
    trees = dict(sources())
    graph = {
        module: {each for name in imports_in(module, tree) for each in (name, name.rpartition(".")[0]) if each in trees}
        for module, tree in trees.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(trees)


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


@pytest.mark.parametrize("part", [*RUNTIME, "_guard", "_cronctl"])
def test_no_alias_subscripts_what_python_3_8_cannot(part):
    wrong = []
    for module, tree in sources(part):
        abstract = {name.rpartition(".")[2] for name in imports_in(module, tree) if name.startswith("collections.abc.")}
        aliases = (node for line in tree.body if isinstance(line, ast.Assign) for node in ast.walk(line))
        subscripted = {ast.unparse(node.value) for node in aliases if isinstance(node, ast.Subscript)}
        wrong += (f"{module}: {name}" for name in subscripted & {*abstract, "dict", "list", "set", "tuple"})
    assert wrong == []
