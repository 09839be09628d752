"""Our advice, followed as written on Debian's stock Redis, does no harm to that server's other users."""

import re

import pytest

from lab.waiting import wait_for
from support.manual import blocks

pytestmark = pytest.mark.hosts
PAGE = "docs/redis.md"
CONFIG = "/etc/redis/redis.conf"
THEIRS = {f"session:{number}" for number in range(10)}


@pytest.fixture
def host(lab):
    """Its Redis has saved other applications' keys. Saving takes a second, so advice that does not wait fails."""
    host = lab.add_host("store")
    host.run("rm -rf /var/lib/redis/*; install -d -o redis /var/log/redis")
    start(host)
    fill = "".join(f"SET {key} value\n" for key in THEIRS)
    host.run("redis-cli", input=f"{fill}SAVE\nCONFIG SET rdb-key-save-delay 100000\n")
    return host


def cli(host, command):
    return host.run(f"redis-cli {command}", check=False).stdout.strip()


def start(host):
    host.run("/etc/init.d/redis-server start")
    wait_for(lambda: cli(host, "ping") == "PONG", "Redis to start")


def crash_and_start(host):
    """The child that is writing a file dies too, as it would with the machine."""
    pid = host.read("/run/redis/redis-server.pid").strip()
    host.run(f"kill -KILL -{pid}")
    wait_for(lambda: not host.path(f"/proc/{pid}").exists(), "Redis to end")
    start(host)


def their_keys(host):
    return set(cli(host, "keys 'session:*'").split())


def add_to_config(host, text):
    host.run(f"cat >>{CONFIG}", input=text)


def warnings(host, action):
    lines = host.run(f"cronlock --host=127.0.0.1 {action}").stdout.splitlines()
    return [line for line in lines if line.startswith("warning:")]


def assert_all_is_kept(host):
    cli(host, "set session:late value")
    crash_and_start(host)
    assert their_keys(host) == THEIRS | {"session:late"}
    assert "aof_enabled:1" in cli(host, "info persistence")


def test_the_config_for_a_new_server_empties_one_that_is_in_use_as_the_manual_warns(host):
    add_to_config(host, blocks(PAGE, "")[0])
    assert their_keys(host) == THEIRS
    crash_and_start(host)
    assert their_keys(host) == set()


@pytest.mark.parametrize("meanwhile", ["ping", "bgsave"])
def test_the_manuals_commands_turn_on_the_append_only_file_and_keep_every_key(host, meanwhile):
    [commands] = blocks(PAGE, "sh")
    cli(host, meanwhile)
    host.run(commands)
    assert_all_is_kept(host)


@pytest.mark.parametrize(
    "obstacle",
    ["redis-cli config set requirepass secret", "chmod a-w /var/lib/redis"],
    ids=["password", "unwritable"],
)
def test_the_manuals_commands_leave_the_config_alone_while_redis_has_written_no_file(host, obstacle):
    [commands] = blocks(PAGE, "sh")
    before = host.read(CONFIG)
    host.run(obstacle)
    assert host.run(["timeout", "3", "sh", "-c", commands], check=False).returncode == 124
    assert host.read(CONFIG) == before


@pytest.mark.parametrize("action", ["--check", "--prepare job"])
def test_the_warnings_steps_turn_on_the_append_only_file_and_keep_every_key(host, modules, action):
    modules.cronlock_guards()
    [warning] = warnings(host, action)
    turn_on, show, line = re.findall(r"`(.*?)`", warning)
    awaited = set(re.findall(r"\baof_\w+:\w+", warning))
    host.run(turn_on)
    wait_for(lambda: awaited <= set(host.run(show).stdout.split()), "what the warning says to wait for")
    add_to_config(host, f"{line}\n")
    assert_all_is_kept(host)
    assert warnings(host, action) == []


def test_the_warning_about_eviction_spares_a_cache(host, modules):
    modules.cronlock_guards()
    cli(host, "config set maxmemory-policy allkeys-lru")
    [warning] = [each for each in warnings(host, "--check") if "allkeys-lru" in each]
    assert warning.index("as a cache, leave the policy") < warning.index("noeviction")


@pytest.mark.parametrize("has_acl_file", [False, True])
def test_the_acl_kept_as_the_manual_says_outlasts_a_restart_and_locks_nobody_out(host, modules, has_acl_file):
    modules.cronlock_guards()
    _server, acl = blocks(PAGE, "")
    if has_acl_file:
        host.write("/etc/redis/users.acl", "", owner="redis")
        add_to_config(host, "aclfile /etc/redis/users.acl\n")
        crash_and_start(host)
    host.run("redis-cli", input=acl)
    if has_acl_file:
        cli(host, "acl save")
    else:
        add_to_config(host, acl.replace("ACL SETUSER", "user"))
    crash_and_start(host)
    host.run("cronlock --host=127.0.0.1 --check", env={"CRONLOCK_USER": "cronlock", "CRONLOCK_AUTH": "PASSWORD"})
    assert their_keys(host) == THEIRS
