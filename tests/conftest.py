import compileall
import os
import shutil

import hypothesis
import pytest

from lab import Lab
from support import COLLECTION
from support.modules import Modules
from support.playbooks import Playbooks

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.register_profile("long", deadline=None, database=None, max_examples=20_000)
hypothesis.settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Hosts see the checkout read-only, and would compile the modules anew at every call."""
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(COLLECTION / "plugins", quiet=1)


def pytest_runtest_setup(item):
    missing = ""
    if item.get_closest_marker("hosts") and (os.geteuid() != 0 or not shutil.which("cron")):
        missing = "throwaway hosts need root, and the packages that .ci/run installs"
    if item.get_closest_marker("redis") and not shutil.which(os.environ.get("LAB_REDIS_SERVER", "redis-server")):
        missing = "redis-server is not installed"
    if item.get_closest_marker("faketime") and not shutil.which("faketime"):
        missing = "faketime is not installed"
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def system():
    """What `host` runs. None is the machine's own system, and a test may be parametrized with those of lab.systems."""


@pytest.fixture
def host(lab, system):
    return lab.add_host("web1", users=["alice", "bob"], system=system)


@pytest.fixture
def modules(host):
    return Modules(host)


@pytest.fixture
def playbooks(lab, tmp_path):
    return Playbooks(lab, tmp_path)
