import pytest

from support.modules import Modules


@pytest.fixture
def dry(host):
    """The modules in check mode."""
    return Modules(host, check_mode=True)


@pytest.fixture
def store(lab):
    """A host with a Redis that needs the password `hunter2`."""
    store = lab.add_host("store")
    store.redis = store.start_redis("--requirepass", "hunter2")
    return store


@pytest.fixture
def fleet_host(host, modules, store):
    modules.cronlock_config(settings={"host": "store"}, auth="hunter2", readers=["alice"])
    return host
