"""What a launch loads, as that is most of what it costs."""

import re
import subprocess
from pathlib import Path

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._host.install.launchers import python_of


def modules_loaded(layout, *arguments):
    argv = ["/usr/bin/python3", "-IS", "-X", "importtime", layout.program("solo"), *arguments]
    return re.findall(
        r"cronlock_runtime\.(\S+)", subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    )


def test_a_launch_with_nothing_due_loads_nothing_that_runs_a_job(layout, port):
    loaded = modules_loaded(layout, f"-lock={port}", "-schedule=0 0 29 2 *", "-timezone=UTC", "false")
    assert "_guard.due" in loaded
    assert [
        name for name in loaded if re.match(r"_guard\.(launch|keeper|process\.(super|watch)|port|redis)", name)
    ] == []


@pytest.mark.redis
def test_loading_redis_py_leaves_https_for_pings(layout):
    [package] = Path(layout.lib).glob("*/cronlock_runtime")
    script = (
        "from cronlock_runtime._guard.redis import nodes; nodes.load_redis_py()\n"
        "import ssl, urllib.request; print(urllib.request.HTTPSHandler.__name__)"
    )
    python = python_of(layout.program("cronlock"))
    assert subprocess.check_output([python, "-c", script], cwd=package.parent) == b"HTTPSHandler\n"
