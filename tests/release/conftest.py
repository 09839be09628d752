"""What a release stored and returned must work for good.

These tests use only the public modules, the playbooks, the programs' command lines and Redis. They compare entries by
what the modules say of them and by what they do. A module call costs half a second, so a test takes many jobs at once.
"""

import time
from functools import cache

import pytest

from support.release import CONFIG, release_modules, share_release, unpack_release


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    return cache(lambda version: unpack_release(tmp_path_factory.mktemp("release"), version))


@pytest.fixture
def version():
    """The release that a test begins with, unless it is parametrized with others."""
    return "1.1.1"


@pytest.fixture
def release(unpacked, version, lab):
    share_release(unpacked(version), lab)
    return unpacked(version)


@pytest.fixture
def store(lab):
    store = lab.add_host("store")
    store.start_redis("--requirepass", "hunter2")
    return store


@pytest.fixture
def minutes_ago():
    return 30


@pytest.fixture
def tick(minutes_ago):
    return (int(time.time()) // 60 - minutes_ago) * 60


@pytest.fixture
def old(release, host):
    """The release's modules."""
    return release_modules(host)


@pytest.fixture
def earlier(release, host, store, tick):
    """The release's modules in the minute before `tick`, on a host that has a config."""
    host.write("/etc/cronlock.conf", CONFIG)
    return release_modules(host, at=tick - 55)
