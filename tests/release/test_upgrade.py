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


def named(*roles):
    return [f"{role}-{guard}" for role in roles for guard in GUARDS]


def jobs_under(guard):
    member = {"guard": guard, "lock_group": f"db-{guard}"}
    return [
        gated_job(f"ends-{guard}", **member, output="keep"),
        gated_job(f"stopped-{guard}", guard=guard),
        gated_job(f"waits-{guard}", **member, catch_up="6h"),
        gated_job(f"stopped-waiting-{guard}", **member),
        gated_job(f"newcomer-{guard}", **member),
    ]


def once_waiting(modules, names):
    """Returns the jobs as they are when those have their own locks, and wait for their group's."""

    def found_waiting():
        found = by_name(modules.cron_guarded_info())
        return found if all(found[name]["holder"] and found[name]["state"] == "waiting" for name in names) else None

    return wait_for(found_waiting, f"{', '.join(names)} to wait")


def test_running_and_waiting_jobs_are_recognised_not_doubled_and_can_be_stopped(host, earlier, old, modules, tick):
    task = {"jobs": [*jobs_under("solo"), *jobs_under("cronlock")], "user": "alice", "schedule": daily_at(tick)}
    written = by_name(earlier.cron_guarded(**task))
    running, waiting = named("ends", "stopped"), named("waits", "stopped-waiting")
    processes = start(host, [written[name] for name in running], tick + 2)
    processes |= {name: spawn(host, written[name], tick + 2) for name in waiting}
    before = once_waiting(old, waiting)

    programs = {host.read(f"/usr/local/bin/{guard}") for guard in GUARDS}
    applied = by_name(modules.cron_guarded(**task))
    assert programs.isdisjoint(host.read(f"/usr/local/bin/{guard}") for guard in GUARDS)
    processes |= {name: spawn(host, applied[name], tick + 2) for name in named("newcomer")}
    for name in running + waiting:
        # solo exits 98 if it takes the holder for a stranger.
        assert launch(host, applied[name], env=clock_at(tick + 9)).returncode == REFUSED[applied[name]["guard"]]
    # A run by hand has no tick, so the lease alone keeps it out.
    assert launch(host, applied["ends-cronlock"], env=BY_HAND).returncode == 200
    held = {name: {key: before[name][key] for key in ("state", "running", "holder")} for name in running + waiting}
    assert differences(held, once_waiting(modules, named("newcomer")), {"age"}) == {}
    for name in named("stopped"):
        assert "is running" in modules.refusal("cron_guarded", jobs=[gated_job(name, user="root")])

    for name in named("stopped-waiting", "stopped"):
        assert modules.cron_guarded_control(name=name, action="stop")["changed"]
        assert processes.pop(name).wait(30) == 143
    assert not any(starts_of(host, name) for name in named("waits", "newcomer"))
    let_finish(host, *written)
    assert {name: process.wait(30) for name, process in processes.items()} == dict.fromkeys(processes, 0)
    for name in named("waits"):
        launch(host, applied[name])  # This would catch up its tick, had the release's guard not run it.
    found = by_name(modules.cron_guarded_info())
    assert {name: (job["last_run"]["outcome"], len(starts_of(host, name))) for name, job in found.items()} == {
        **dict.fromkeys(named("ends", "waits", "newcomer"), ("ran", 1)),
        **dict.fromkeys(named("stopped"), ("stopped", 1)),
        **dict.fromkeys(named("stopped-waiting"), ("stopped", 0)),
    }
    assert not any(job["running"] for job in found.values())


def test_cronctl_still_controls_a_job_that_cron_guarded_alone_has_applied(host, old, modules):
    old.cronlock_guards()
    modules.cron_guarded(name="report", job="true")
    host.run("cronctl pause --all")
    listed = json.loads(host.run("cronctl list --json").stdout)["jobs"]
    assert [(job["name"], job["state"]) for job in listed] == [("report", "paused")]
