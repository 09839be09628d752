"""What a launch loads, as that is most of what it costs."""

import re
import subprocess
from pathlib import Path

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._host.install.launchers import python_of

from support.guards import install_guards


def modules_loaded(layout, *arguments):
    argv = ["/usr/bin/python3", "-IS", "-X", "importtime", layout.program("solo"), *arguments]
    return re.findall(r"cronlock_guard\.(\S+)", subprocess.run(argv, capture_output=True, text=True, check=True).stderr)


def test_a_launch_with_nothing_due_loads_nothing_that_runs_a_job(layout, port):
    loaded = modules_loaded(layout, f"-lock={port}", "-schedule=0 0 29 2 *", "-timezone=UTC", "false")
    assert "_guard.due" in loaded
    assert [name for name in loaded if re.match(r"_guard\.(launch|keeper|process\.(super|watch)|locks)", name)] == []


def test_a_plain_run_reads_no_module_but_the_bundle(tmp_path, port):
    layout = install_guards(tmp_path)
    for source in Path(layout.lib).rglob("*.py"):
        source.unlink()
    assert subprocess.check_output([layout.program("solo"), f"-port={port}", "-name=a", "echo", "ran"]) == b"ran\n"


def test_cronlock_has_a_bundle_of_its_own(tmp_path):
    layout = install_guards(tmp_path)
    for source in Path(layout.lib).rglob("*.py"):
        source.unlink()
    done = subprocess.run([layout.program("cronlock")], capture_output=True, text=True)
    assert done.stderr == "cronlock: no command to run: see cronlock --help\n"


@pytest.mark.redis
def test_loading_redis_py_leaves_https_for_pings(layout):
    [package] = Path(layout.lib).glob("*/cronlock_guard")
    script = (
        "from cronlock_guard._guard.locks.redis import redis_py; redis_py.load_redis_py()\n"
        "import ssl, urllib.request; print(urllib.request.HTTPSHandler.__name__)"
    )
    python = python_of(layout.program("cronlock"))
    assert subprocess.check_output([python, "-c", script], cwd=package.parent) == b"HTTPSHandler\n"


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:999])])
def test_without_a_bundle_for_its_python_a_guard_loads_the_plain_files(tmp_path, port, spoil):
    layout = install_guards(tmp_path)
    [bundle] = Path(layout.lib).glob("*/bundle-solo-*")
    spoil(bundle)
    assert subprocess.check_output([layout.program("solo"), f"-port={port}", "echo", "ran"]) == b"ran\n"
