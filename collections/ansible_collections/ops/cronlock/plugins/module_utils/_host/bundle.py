"""The compiled modules that every run of a guard needs, in one file, which its launcher reads in place of dozens.

That saves cronlock 5 ms, and solo 3. The file's name holds the Python's magic number, so any other Python finds no
bundle, and loads the plain files. builder.py writes it.
"""

from __future__ import annotations

# Part of a launcher, which has put the code folder first in sys.path, and fills in the guard's name.
FINDER = """\
import _frozen_importlib_external as bootstrap, marshal
class Bundle:
    def find_spec(self, name, path, target=None):
        return type(sys.__spec__)(name, self) if name in modules else None
    def create_module(self, spec):
        spec.submodule_search_locations = modules[spec.name][1]
    def exec_module(self, module):
        exec(modules[module.__name__][0], vars(module))
try:
    with open(sys.path[0] + "/bundle-{guard}-" + bootstrap.MAGIC_NUMBER.hex(), "rb", buffering=0) as file:
        modules = marshal.loads(file.readall())
    sys.meta_path.insert(0, Bundle())
except (OSError, EOFError, ValueError):
    pass
"""
