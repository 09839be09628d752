"""What the release stored and returned must work for good. These tests use only modules, command lines and Redis."""

import pytest

from support.release import release_modules, share_release, unpack_release


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def store(release, lab):
    store = lab.add_host("store")
    store.start_redis("--requirepass", "hunter2")
    share_release(release, lab)
    return store


@pytest.fixture
def config(store):
    """The options of cronlock_config. With no limit on skew, a launch can be given any time."""
    return {"settings": {"host": "store", "max_skew": 0, "grace": -1}, "auth": "hunter2", "readers": ["alice"]}


@pytest.fixture
def old(host, config):
    """The release's modules, on a host that they have given a config."""
    modules = release_modules(host)
    modules.cronlock_config(**config)
    return modules
