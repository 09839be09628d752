"""What a release stored and returned must work for good.

These tests use only the public modules, the playbooks, the programs' command lines and Redis. They compare entries by
what the modules say of them and by what they do. A module call costs half a second, so a test takes many jobs at once.
"""

import time
from functools import cache

import pytest

from support.release import HOUR, release_modules, share_release, unpack_release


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
    store.redis = store.start_redis("--requirepass", "hunter2")
    return store


@pytest.fixture
def config(store):
    """The options of cronlock_config. With no limit on skew, a launch can be given any time."""
    return {"settings": {"host": "store", "max_skew": 0, "grace": -1}, "auth": "hunter2", "readers": ["alice"]}


@pytest.fixture
def tick():
    """A whole minute, half an hour ago."""
    return int(time.time()) // 60 * 60 - HOUR // 2


@pytest.fixture
def old(release, host):
    """The release's modules."""
    return release_modules(host)


@pytest.fixture
def earlier(release, host, config, tick):
    """The release's modules half a minute before `tick`, on a host that they have given a config."""
    modules = release_modules(host, at=tick - 30)
    modules.cronlock_config(**config)
    return modules
