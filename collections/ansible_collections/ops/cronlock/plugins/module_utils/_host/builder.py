"""Compiles new code for a launcher's own Python, and has that write the guards' bundles and load every file."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable

from .. import _bytecode
from . import launchers, trial
from .code_folder import CodeFolder

# Its arguments are the code folder, the package's name, the code's form, and the guards that need a bundle.
_SCRIPT = """\
import gc, importlib.util, marshal, os, sys
gc.disable()
folder, package, form, *guards = sys.argv[1:]
sys.path.insert(0, folder)
paths = sys.stdin.read().split()

def loaded():
    return {name: module for name, module in sys.modules.items() if name.partition(".")[0] == package}

def write_bundle(guard):
    for name in loaded():
        del sys.modules[name]
    for name in (guard, f"{guard}_launch"):
        importlib.import_module(f"{package}._guard.cli.{name}")
    modules = {}
    for name, module in loaded().items():
        modules[name] = module.__loader__.get_code(name), module.__spec__.submodule_search_locations
    draft = f"{folder}/bundle.{os.getpid()}"
    with open(draft, "wb") as file:
        marshal.dump(modules, file)
        file.flush()
        os.fchmod(file.fileno(), 0o644)
        os.fsync(file.fileno())
    os.replace(draft, f"{folder}/bundle-{guard}-{importlib.util.MAGIC_NUMBER.hex()}")

if form == "source":
    import py_compile
    # The folder's name is the hash of its source, so no launch need check the source again.
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    for path in paths:
        py_compile.compile(f"{folder}/{package}/{path}", doraise=True, invalidation_mode=unchecked)
for guard in guards:
    write_bundle(guard)
# A guard loads some files only when it skips or reports, which no trial run would reach.
for path in paths:
    if not path.endswith("__init__.py"):
        importlib.import_module(f"{package}/{path[:-3]}".replace("/", "."))
os._exit(0)
"""


def build(code: CodeFolder, python: str, guards: Iterable[str] = ()) -> None:
    """Raises TrialFailed."""
    form = "source"
    if _bytecode.suits(python):
        _compile_here(code)
        form = "compiled"
    argv = [python, "-IS", "-c", _SCRIPT, code.path, launchers.PACKAGE, form, *guards]
    trial.run(argv, "load their code", stdin="\n".join(code.sources))
    for path in glob.glob(f"{glob.escape(code.path)}/**/*.pyc", recursive=True):
        with open(path, "rb") as file:
            os.fchmod(file.fileno(), 0o644)
            os.fsync(file.fileno())


def _compile_here(code: CodeFolder) -> None:
    """This task has compiled most of the files already."""
    for name, text in code.sources.items():
        try:
            _bytecode.write_beside(f"{code.path}/{launchers.PACKAGE}/{name}", text.encode())
        except SyntaxError as error:
            raise trial.TrialFailed(f"load their code (SyntaxError: {error})") from error
