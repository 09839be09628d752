"""Refuses a Python that is too old, and readies one that is not. This module is private to the collection.

It runs on Python 3.6, as must each module up to its call of `require_python`. So neither may import the rest of the
collection before then, or `annotations` from `__future__`.
"""

import atexit
import gc
import json
import sys
import zipimport

OLDEST_PYTHON = (3, 8)


def require_python() -> None:
    """Answers as a module that fails, since no module can be set up without the rest of the collection."""
    major, minor = sys.version_info[:2]
    if (major, minor) < OLDEST_PYTHON:
        message = (
            f"ops.cronlock needs Python 3.8 or later, and {sys.executable} is Python {major}.{minor}: install a "
            "newer one (on RHEL 8, `dnf install python3.11`; on SUSE 15, `zypper install python311`), and set "
            "ansible_python_interpreter to it (/usr/bin/python3.11)"
        )
        sys.stdout.write(json.dumps({"failed": True, "msg": message}))
        raise SystemExit(1)
    if isinstance(__spec__.loader, zipimport.zipimporter):  # Not under Mitogen, whose process outlives the task.
        _save_time()


def _save_time() -> None:
    from ._bytecode import code_of

    # Python compiles each file of a zip twice, once just to name it. That alone costs a task up to 100 ms.
    vars(zipimport)["_compile_source"] = lambda path, source, *name: code_of(path, source)
    # Collecting garbage while the code loads, and again at the exit, costs 50 ms.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
