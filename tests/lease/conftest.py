import pytest

from lab.redis_servers import RedisServer
from lease.timed_redis import TimedRedis


@pytest.fixture(scope="session")
def client():
    with RedisServer("--appendonly", "no") as server:  # The scripts are told what the model wants.
        yield server.client


@pytest.fixture
def redis(client):
    return TimedRedis(client)
