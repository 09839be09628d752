import os
import signal
import uuid

import pytest

from lab.redis_servers import RedisServer
from lab.waiting import wait_for
from support.guards import Guard, free_port, install_guards


@pytest.fixture(scope="session", autouse=True)
def default_signals_for_children():
    """`nohup` and `&` ignore signals, and children inherit that. A handler does the same for us, and ends at exec."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)


@pytest.fixture(scope="session")
def layout(tmp_path_factory):
    """GUARD_VENV names a virtual environment with the redis-py to test."""
    return install_guards(tmp_path_factory.mktemp("guards"), os.environ.get("GUARD_VENV"))


@pytest.fixture(scope="session")
def server():
    with RedisServer() as server:
        wait_for(lambda: server.client.info("server")["uptime_in_seconds"] > 6, "Redis to be past its start")
        yield server


@pytest.fixture
def redis(server):
    return server.client


@pytest.fixture
def prefix():
    return f"cronlock.{uuid.uuid4().hex[:8]}."


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def make_guard(layout, tmp_path):
    made = []

    def make(program, *flags, **env):
        folder = tmp_path / f"{program}{len(made)}"
        folder.mkdir()
        made.append(Guard([layout.program(program), *flags], folder, {name: str(env[name]) for name in env}))
        return made[-1]

    yield make
    for guard in made:
        guard.close()


@pytest.fixture
def solo(make_guard, port):
    return make_guard("solo", f"-port={port}")


@pytest.fixture
def cronlock_for(make_guard, prefix):
    """A cronlock with the key `job` and no grace, given its other settings."""

    def make(**settings):
        usual = {"host": "127.0.0.1", "prefix": prefix, "key": "job", "grace": -1}
        return make_guard(
            "cronlock", **{f"CRONLOCK_{name.upper()}": value for name, value in (usual | settings).items()}
        )

    return make


@pytest.fixture
def cronlock(cronlock_for, server):
    return cronlock_for(port=server.port)
