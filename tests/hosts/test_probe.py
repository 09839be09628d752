"""Who is running a job: the modules agree, and an answer that cannot be read never passes for a free lock."""

import json

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._host.inspect.fleet import parse_answers
from ansible_collections.ops.cronlock.plugins.module_utils._model.holders import Holder
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Problem

from lab.waiting import wait_for
from support.modules import HOLD, PYTHON, Modules, crontab, hold, set_crontab

FREE = {
    "key": "k",
    "state": "free",
    "used": True,
    "holder": False,
    "held_until": False,
    "skips": 0,
    "last_tick": False,
    "history": "",
    "success": "",
    "successes": "",
    "server": "abc",
    "vanished": None,
    "ticks": [],
    "proof_since": None,
}
HOLDER = {"pid": 7, "host": "web2", "command": "backup", "age": 1.5}


def status_in(printed):
    return parse_answers(printed, {"k"})["k"].status


def test_a_status_is_read_into_types():
    held = FREE | {"holder": HOLDER, "state": "running", "skips": 2, "last_tick": 60}
    assert status_in({"locks": [FREE]}).holder is None
    status = status_in({"locks": [held]})
    assert (status.holder, status.skips, status.last_tick) == (Holder(**HOLDER), 2, 60)


def test_a_secret_that_an_old_guard_stored_with_its_lease_is_not_shown():
    held = FREE | {"holder": HOLDER | {"command": "dump --password=hunter2"}, "state": "running"}
    shown = str(status_in({"locks": [held]}).holder)
    assert "dump --password=" in shown and "hunter2" not in shown


@pytest.mark.parametrize(
    "locks",
    [
        None,
        [],
        ["k"],
        [{"key": "k"}],
        [FREE | {"key": "another"}],
        [FREE | {"state": "running"}],
        [FREE | {"state": "a new word"}],
        [FREE | {"skips": "many"}],
    ],
)
def test_a_missing_or_malformed_status_is_a_failure(locks):
    assert isinstance(status_in({"locks": locks}), Problem)


@pytest.mark.hosts
def test_an_unreadable_answer_is_reported_and_stops_a_change_of_key(fleet_host, modules):
    options = {"name": "a", "job": "true", "guard": "cronlock"}
    modules.cron_guarded(**options, key="old")
    newer_answer = json.dumps({"redis": "store", "locks": [FREE | {"key": "old", "state": "waiting"}]})
    stand_in = f"if '--status' in sys.argv: print({newer_answer!r}); sys.exit()\nsys.path.insert"
    launcher = fleet_host.read("/usr/local/bin/cronlock")
    fleet_host.write("/usr/local/bin/cronlock", launcher.replace("sys.path.insert", stand_in), mode=0o755)
    assert "cannot be read" in modules.cron_guarded_info()["jobs"][0]["redis_error"]
    assert "may be running on another host" in modules.refusal("cron_guarded", **options, key="new")


@pytest.mark.hosts
@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_every_module_names_the_same_run(fleet_host, modules, guard):
    options = {"name": "a", "job": HOLD, "guard": guard, "cron_file": "app", "user": "alice"}
    hold(fleet_host, modules.cron_guarded(**options)["jobs"][0])
    dry = Modules(fleet_host, check_mode=True)
    pid = modules.cron_guarded_info()["jobs"][0]["holder"]["pid"]
    assert f"is running (pid {pid}" in dry.refusal("cron_guarded", **options | {"user": "root"})
    assert pid in dry.cron_guarded_control(name="a", action="stop")["stopped"]


@pytest.mark.hosts
def test_an_adopted_line_keeps_its_lock_while_the_original_solo_has_it(host, modules, dry):
    set_crontab(host, "#Ansible: a\n@daily /usr/local/bin/solo -port=3000 true\n")
    modules.cron_guarded_adopt()
    assert "-adopted" in crontab(host)
    binds_like_the_original = (
        "import signal, socket; lock = socket.socket(); lock.bind(('127.0.0.1', 3000)); "
        "open('/shared/bound', 'w').write('yes'); signal.pause()"
    )
    host.spawn([PYTHON, "-c", binds_like_the_original])
    wait_for(lambda: host.read("/shared/bound"), "the port to be bound")
    assert "is running (the original solo)" in dry.refusal("cron_guarded", name="a", job="true", port=3001)
    assert "began under the original solo" in dry.refusal("cron_guarded_control", name="a", action="stop")
