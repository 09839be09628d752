"""A host that is upgraded while programs of 1.1.1 are running or installed."""

import json

import pytest

from lab.waiting import wait_for
from support.modules import launch
from support.release import (
    BY_HAND,
    GUARDS,
    by_name,
    clock_at,
    daily_at,
    differences,
    gated_job,
    let_finish,
    spawn,
    start,
    starts_of,
)

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
REFUSED = {"solo": 0, "cronlock": 200}


@pytest.mark.parametrize("guard", GUARDS)
def test_running_and_waiting_jobs_are_recognised_not_doubled_and_can_be_stopped(
    host, earlier, old, modules, tick, guard
):
    jobs = [
        gated_job("ends", lock_group="db", output="keep"),
        gated_job("stopped"),
        gated_job("next", lock_group="db", catch_up="6h"),
        gated_job("stopped-waiting", lock_group="db"),
    ]
    task = {"jobs": jobs, "guard": guard, "user": "alice", "schedule": daily_at(tick)}
    written = by_name(earlier.cron_guarded(**task))
    processes = start(host, [written["ends"], written["stopped"]], tick + 2)
    processes |= {name: spawn(host, written[name], tick + 2) for name in ("next", "stopped-waiting")}
    busy = {"ends": "running", "stopped": "running", "next": "waiting", "stopped-waiting": "waiting"}

    def with_all_locks_held():
        found = by_name(old.cron_guarded_info())
        return found if all(job["holder"] and job["state"] == busy[name] for name, job in found.items()) else None

    before = wait_for(with_all_locks_held, "two jobs to wait for their group")

    program = host.read(f"/usr/local/bin/{guard}")
    applied = by_name(modules.cron_guarded(**task))
    assert host.read(f"/usr/local/bin/{guard}") != program
    held = {name: {key: job[key] for key in ("state", "running", "holder")} for name, job in before.items()}
    assert differences(held, by_name(modules.cron_guarded_info()), {"age"}) == {}
    for job in applied.values():
        # solo exits 98 if it takes the holder for a stranger.
        assert launch(host, job, env=clock_at(tick + 9)).returncode == REFUSED[guard]
    assert launch(host, applied["stopped"], env=BY_HAND).returncode != 0
    assert "is running" in modules.refusal("cron_guarded", **task | {"jobs": jobs[1:2], "user": "root"})

    for name in ("stopped-waiting", "stopped"):
        assert modules.cron_guarded_control(name=name, action="stop")["changed"]
        assert processes[name].wait(30) == 143
    assert starts_of(host, "next") == []
    let_finish(host, *written)
    assert [processes[name].wait(30) for name in ("ends", "next")] == [0, 0]
    launch(host, applied["next"])  # Its tick would be caught up, if the release's guard had not run it.
    found = by_name(modules.cron_guarded_info())
    ends = {name: (job["last_run"]["outcome"], len(starts_of(host, name))) for name, job in found.items()}
    assert ends == {
        "ends": ("ran", 1),
        "stopped": ("stopped", 1),
        "next": ("ran", 1),
        "stopped-waiting": ("stopped", 0),
    }
    assert not any(job["running"] for job in found.values())


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="cron_guarded leaves the cronctl of 1.1.1 in place, which cannot read an entry that begins with exec",
)
def test_cronctl_still_controls_a_job_that_cron_guarded_alone_has_applied(host, old, modules):
    old.cronlock_guards()
    modules.cron_guarded(name="report", job="true")
    host.run("cronctl pause --all")
    listed = json.loads(host.run("cronctl list --json").stdout)["jobs"]
    assert [(job["name"], job["state"]) for job in listed] == [("report", "paused")]
