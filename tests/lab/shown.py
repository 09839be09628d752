"""Which of the machine's folders a host is shown, besides the system's own."""

import os
import shutil
import sys
from pathlib import Path

from lab.redis_process import redis_program

CHECKOUT = Path(__file__).absolute().parents[2]


def host_python():
    """What /usr/bin/python3 should point to on hosts, or None to leave it."""
    if not (name := os.environ.get("LAB_PYTHON")):
        return None
    if not (found := shutil.which(name)):
        raise FileNotFoundError(f"LAB_PYTHON is not a program: {name}")
    return os.path.realpath(found)


def shown_paths():
    """Pairs of a path on the host and the real path behind it, parents first."""
    paths = {CHECKOUT, *(Path(each).absolute() for each in os.environ.get("LAB_SHOW", "").split(":") if each)}
    for prefix in (sys.prefix, sys.base_prefix):
        paths.update(_installation(Path(prefix)))
    for program in filter(None, (host_python(), redis_program())):
        folder = Path(program).parent
        paths.update(_installation(folder.parent) if folder.name == "bin" else [Path(program)])
    paths |= {path.resolve(strict=True) for path in paths}
    return [(str(path), str(path.resolve())) for path in sorted(paths)]


def _installation(prefix):
    if prefix in (Path("/"), Path("/usr")):
        return []
    if prefix == Path("/usr/local"):  # must stay writable, and otherwise empty
        found = [*prefix.glob("bin/*"), *prefix.glob("lib/*")]
        return [path for path in found if path.name.startswith(("python", "libpython", "redis", "valkey"))]
    return [prefix]
