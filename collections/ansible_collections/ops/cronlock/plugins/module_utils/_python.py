"""Refuses a Python that is too old. This module is private to the collection.

It runs on Python 3.6, as must each module up to its call of `require_python`. So neither may import the rest of the
collection before then, or `annotations` from `__future__`.

Each module imports this by its full name. Mitogen looks for such an import, and runs a module that has none as a bare
script, without the collection.
"""

import json
import sys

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
