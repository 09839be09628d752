"""What cronlock keeps of the original and what it corrects, so far as one healthy Redis can show it."""

import json
import signal
import time

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import setup as config_file
from ansible_collections.ops.cronlock.plugins.module_utils._model.errors import GuardError

from lab.redis_servers import FaultyProxy, RedisServer
from lab.waiting import wait_for
from support.guards import free_port, is_alive, wait_until_gone

pytestmark = pytest.mark.redis


def test_the_default_key_is_the_originals(cronlock, redis):
    assert cronlock.run("pwd", key="", prefix="", grace="").returncode == 0
    assert redis.delete("cronlock.c6ad4d9c5b03d1b42aec7d14899614db") == 1


def test_the_lock_holds_the_originals_value_and_its_ttl_is_the_lease(cronlock, redis, prefix):
    before = redis.time()[0]
    cronlock.start()
    assert before + 86401 <= int(redis.get(f"{prefix}job")) <= redis.time()[0] + 86401
    assert 270 < redis.ttl(f"{prefix}job") <= 300
    done = cronlock.run("echo", "ran")
    assert (done.returncode, done.stdout, done.stderr) == (200, "", "")


def test_grace_counts_from_the_start(cronlock, redis, prefix):
    before = redis.time()[0]
    run = cronlock.start(grace="")
    started = redis.time()[0]
    wait_for(lambda: redis.time()[0] >= started + 2, "two seconds of work")
    assert run.finish() == 0
    until = int(redis.get(f"{prefix}job"))
    assert before + 41 <= until <= started + 41
    assert abs(redis.time()[0] + redis.ttl(f"{prefix}job") - until) <= 2
    assert cronlock.run("true").returncode == 200


def test_the_originals_lock_is_honoured_and_left_alone(cronlock, redis, prefix):
    value = str(redis.time()[0] + 86401)
    redis.set(f"{prefix}job", value)
    assert cronlock.run("echo", "ran").returncode == 200
    assert (redis.get(f"{prefix}job"), redis.ttl(f"{prefix}job")) == (value, -1)


@pytest.mark.parametrize("value", ["1000000000", "nonsense"])
def test_an_expired_or_meaningless_lock_is_taken(cronlock, redis, prefix, value):
    redis.set(f"{prefix}job", value)
    assert cronlock.run("echo", "ran").stdout == "ran\n"


@pytest.mark.hosts
def test_the_defaults_reach_a_local_redis_and_a_local_sentinel(host, modules):
    modules.cronlock_guards()
    host.start_redis()
    host.start_redis("--sentinel", "monitor", "mymaster", "127.0.0.1", 6379, 1, port=26379, sentinel=True)
    assert host.run("CRONLOCK_HOST= CRONLOCK_PORT= cronlock echo one").stdout == "one\n"
    assert host.run("CRONLOCK_USE_SENTINEL=yes CRONLOCK_PORT=1 cronlock echo two").stdout == "two\n"


@pytest.mark.hosts
def test_the_config_is_the_named_one_else_beside_the_script_else_in_etc(host, modules):
    modules.cronlock_guards()

    def redis_host(**env):
        return json.loads(host.run("cronlock --settings --json", env=env).stdout)["redis"].partition(":")[0]

    host.write("/etc/cronlock.conf", "CRONLOCK_HOST=etc\n")
    assert redis_host() == "etc"
    host.write("/usr/local/bin/cronlock.conf", "CRONLOCK_HOST=beside\n")
    assert redis_host() == "beside"
    host.write("/srv/named.conf", "CRONLOCK_HOST=named\n")
    assert redis_host(CRONLOCK_CONFIG="/srv/named.conf") == "named"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_config_is_shell_code_that_beats_the_environment_and_yields_to_flags(cronlock, redis, prefix, line_end):
    lines = ["# note", "", "n=(from config)", '[[ -n $n ]] && CRONLOCK_KEY="${n[0]}-$(echo ${n[1]})"', "export EXTRA=1"]
    (cronlock.folder / "conf").write_bytes(line_end.join([*lines, "CRONLOCK_GRACE=40"]).encode())
    assert cronlock.run("printenv", "EXTRA", config="conf").stdout == "1\n"
    cronlock.run("--key=from-flag", "true", config="conf")
    assert [redis.exists(prefix + key) for key in ("job", "from-config", "from-flag")] == [0, 1, 1]


def test_the_config_sees_the_command_and_sets_the_jobs_umask_and_folder(cronlock, redis, prefix):
    (cronlock.folder / "conf").write_text('CRONLOCK_KEY="by-$1"; umask 027; cd /usr\n')
    assert cronlock.run("sh", "-c", "umask; pwd", config="conf", grace=40).stdout == "0027\n/usr\n"
    assert redis.exists(f"{prefix}by-sh")


def test_a_config_that_exits_keeps_the_job_from_running(cronlock):
    (cronlock.folder / "conf").write_text("exit 3\n")
    done = cronlock.run("echo", "ran", config="conf")
    assert (done.returncode, done.stdout) == (3, "")


def test_a_config_shell_that_is_killed_is_an_error(cronlock):
    (cronlock.folder / "conf").write_text("kill -9 $$\n")
    done = cronlock.run("echo", "ran", config="conf")
    assert (done.returncode, done.stdout) == (201, "") and "conf died of signal 9" in done.stderr


def test_the_job_does_not_wait_for_what_the_config_leaves_in_the_background(cronlock):
    (cronlock.folder / "conf").write_text("(for _ in {1..1200}; do [ -e ran ] || sleep 0.1; done) >/dev/null &\n")
    assert cronlock.run("touch", "ran", config="conf").returncode == 0


def test_a_config_may_say_more_than_a_pipe_holds(cronlock):
    (cronlock.folder / "conf").write_text("seq 30000 >&2\n")
    assert cronlock.run("echo", "ran", config="conf").stdout == "ran\n"


def test_a_config_that_hangs_is_ended_with_all_that_it_started(tmp_path, monkeypatch):
    (tmp_path / "conf").write_text(f"sleep 60 & echo $$ $! >{tmp_path}/new; mv {tmp_path}/{{new,pids}}; wait\n")
    monkeypatch.setattr(config_file, "LONGEST_READING", 0.1)
    reader = config_file.ConfigReader(str(tmp_path / "conf"), [], {b"PATH": b"/usr/bin:/bin"}, [])
    wait_for((tmp_path / "pids").exists, "the config to hang")
    with pytest.raises(GuardError, match=r"conf was still running after 0\.1 s"):
        reader.result()
    wait_until_gone(*(tmp_path / "pids").read_text().split())


@pytest.mark.parametrize(
    "text", ["CRONLOCK_AUTH=top secret\n", "CRONLOCK_AUTH='top secret\n", "CRONLOCK_AUTH = secret\r\n"]
)
def test_a_mistake_in_the_config_is_named_by_line_and_not_quoted(cronlock, text):
    (cronlock.folder / "conf").write_bytes(f"# settings\n{text}".encode())
    done = cronlock.run("echo", "ran", config="conf")
    assert (done.returncode, done.stdout) == (201, "")
    assert "has a mistake in line 2" in done.stderr and "secret" not in done.stderr


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        *(
            (name, "10m", f"CRONLOCK_{name.upper()}=10m")
            for name in ("port", "db", "grace", "release", "timeout", "lease")
        ),
        *(
            (name, "x", f"CRONLOCK_{name.upper()}=x")
            for name in ("redis_timeout", "reconnect_attempts", "reconnect_backoff")
        ),
        *((name, "maybe", f"CRONLOCK_{name.upper()}=maybe") for name in ("tls", "on_loss", "min_replicas", "max_skew")),
        ("lease", "0", "CRONLOCK_LEASE=0"),
        ("port", "70000", "CRONLOCK_PORT=70000"),
        ("host", "redis://:secret@db", "CRONLOCK_HOST is not valid"),
        ("config", "/no/such.conf", "cannot read the config file /no/such.conf"),
        ("db", "99", "has no database 99"),
        ("auth", "secret", "wants no password"),
        ("tls_ca", "/no/such.pem", "CRONLOCK_TLS_CA is set but TLS is off"),
    ],
)
def test_a_bad_setting_is_201_with_one_line_and_nothing_runs(cronlock, setting, value, cause):
    done = cronlock.run("echo", "ran", **{setting: value})
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (201, "", 1)
    assert cause in done.stderr and "secret" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no command"),
        (["--colour", "true"], "unknown flag --colour"),
        (["--key", "x", "true"], "write --key=VALUE"),
        (["--auth=x", "true"], "would show in the process list"),
        (["--schedule=61 * * * *", "true"], "minute '61' is out of range"),
    ],
)
def test_a_bad_command_line_is_201(cronlock, arguments, cause):
    done = cronlock.run(*arguments)
    assert done.returncode == 201 and cause in done.stderr


def test_a_managed_job_refuses_the_default_redis(cronlock):
    done = cronlock.run("--name=mailer", "echo", "ran", host="")
    assert (done.returncode, done.stdout) == (201, "") and "no Redis is named" in done.stderr


def test_any_text_can_be_a_key_or_a_password_and_the_job_never_sees_the_password(cronlock_for, prefix):
    password, key = "p 'a\"%s \\ $x é", "k 'e\"%d {y} é*"
    with RedisServer(password=password) as server:
        cronlock = cronlock_for(port=server.port, key=key, auth=password, grace=40)
        for wrong in ("", "two words"):
            done = cronlock.run("echo", "ran", auth=wrong)
            assert (done.returncode, done.stdout) == (201, "") and "refused the password, or needs one" in done.stderr
        done = cronlock.run("sh", "-c", "env; ls -l /proc/$$/fd")
        assert "CRONLOCK_FENCE=" in done.stdout and "AUTH" not in done.stdout and "socket" not in done.stdout
        assert server.client.exists(prefix + key)


def test_an_unreachable_redis_is_201(cronlock):
    done = cronlock.run("echo", "ran", port=free_port(), reconnect_attempts=1)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (201, "", 1)
    assert "cannot reach Redis at 127.0.0.1:" in done.stderr


@pytest.mark.parametrize(("attempts", "code"), [(2, 201), (3, 0)])
def test_it_reconnects_as_often_as_told(cronlock, server, attempts, code):
    with FaultyProxy(server.port) as proxy:
        proxy.lose_replies("EVAL", count=3)
        assert (
            cronlock.run("true", port=proxy.port, reconnect_attempts=attempts, reconnect_backoff=0).returncode == code
        )


def test_a_silent_redis_is_given_up_after_its_timeout(cronlock, server):
    with FaultyProxy(server.port) as proxy:
        proxy.stall()
        done = cronlock.run("true", port=proxy.port, redis_timeout=0.5, reconnect_attempts=0)
    assert done.returncode == 201 and "no answer within 0.5 s" in done.stderr


@pytest.mark.parametrize(("value", "is_on"), [("yes", True), ("Yes", True), ("no", False), ("1", False), ("", False)])
def test_a_switch_is_on_when_it_is_yes(cronlock, value, is_on):
    done = cronlock.run("true", verbose=value)
    assert (done.stdout, "acquired" in done.stderr) == ("", is_on)


def test_ntpdate_is_accepted_and_ignored(cronlock):
    done = cronlock.run("/bin/echo", "ran", ntpdate="yes", PATH="/nowhere")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")


def test_the_command_is_never_given_to_a_shell(cronlock):
    assert cronlock.run("echo a; echo b").returncode == 127


def test_only_a_real_timeout_is_202(cronlock):
    assert cronlock.run("sh", "-c", "exit 137", timeout=60).returncode == 137
    assert cronlock.run("sleep", "60", timeout=1).returncode == 202


def test_reset_frees_the_originals_lock_and_runs_nothing(cronlock, redis, prefix):
    redis.set(f"{prefix}job", int(time.time()) + 86401)
    done = cronlock.run("echo", "ran", reset="yes")
    assert (done.returncode, done.stdout, redis.exists(f"{prefix}job")) == (200, "", 0)


def test_reset_stops_a_live_job_before_another_can_start(cronlock, redis, prefix):
    run = cronlock.start(first="trap '' TERM", grace=40)
    assert cronlock.run("true", reset="yes").returncode == 200
    assert redis.ttl(f"{prefix}job") <= 10
    survivor = f"kill -0 {run.job} 2>/dev/null && echo overlap; echo checked"
    assert wait_for(lambda: cronlock.run("sh", "-c", survivor).stdout, "the lock to be free") == "checked\n"
    assert run.wait() == 128 + signal.SIGKILL and "an operator asked for that" in run.errors


def test_a_job_that_outlives_release_keeps_its_lock(cronlock, redis, prefix):
    run = cronlock.start(release=4)
    first_value = int(redis.get(f"{prefix}job"))
    assert redis.ttl(f"{prefix}job") <= 4
    wait_for(lambda: redis.time()[0] > first_value, "RELEASE to pass")
    assert int(redis.get(f"{prefix}job")) > redis.time()[0]
    assert cronlock.run("true", release=4).returncode == 200 and is_alive(run.job)


def test_a_lost_connection_keeps_the_database_the_user_and_the_exit_code(cronlock, server, redis, prefix):
    redis.execute_command("ACL", "SETUSER", prefix, "on", ">pw", "+@all", "~*")
    run = cronlock.start(auth=f"{prefix} pw", db=3, exit_code=5)
    assert redis.execute_command("CLIENT", "KILL", "USER", prefix) == 1
    assert "db3" in redis.info("keyspace")
    assert (run.finish(), run.errors) == (5, "")
    assert cronlock.run("true", user=prefix, auth="pw", db=3).returncode == 0


def test_redis_is_not_told_the_secrets_in_a_command(cronlock, redis, prefix):
    cronlock.run("env", "STRIPE_KEY=hunter2", "true")
    holder = json.loads(redis.hget(f"{prefix}{{{prefix}job}}:state", "holder"))
    assert holder["command"] == "env STRIPE_KEY=******** true"
