"""The guards of 1.1.1 beside today's, in a fleet that is upgraded host by host."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.modules import Modules, launch
from support.release import (
    BY_HAND,
    CONFIG,
    by_name,
    clock_at,
    daily_at,
    gated_job,
    let_finish,
    release_modules,
    spawn,
    start,
    starts_of,
    wait_for_renewal,
)

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]


@pytest.fixture
def fleet(lab, release, store, tick):
    """Gives two hosts the release and some fleet jobs, just before `tick`. Returns each host with its entries."""

    def apply(jobs):
        entries = {}
        for name in ("web1", "web2"):
            host = lab.add_host(name, users=["alice"], sshd=name == "web1")
            host.write("/etc/cronlock.conf", CONFIG)
            entries[host] = by_name(release_modules(host, at=tick - 55).cron_guarded(jobs=jobs))
        return entries

    return apply


def test_no_running_job_is_killed_or_doubled(store, fleet, playbooks, tick):
    def is_kept_out(host, name):
        launches = [launch(host, entries[host][name], env=env) for env in (clock_at(tick + 9), BY_HAND)]
        return [done.returncode for done in launches] == [200, 200]

    options = {"guard": "cronlock", "schedule": daily_at(tick)}
    jobs = [
        gated_job("on-web1", **options),
        gated_job("on-web2", **options, lock_group="db"),
        gated_job("member", **options, lock_group="db"),
        gated_job("today", **options),
    ]
    entries = fleet(jobs)
    web1, web2 = entries
    processes = start(web1, [entries[web1]["on-web1"]], tick + 2) | start(web2, [entries[web2]["on-web2"]], tick + 2)

    # A rollout asks a host's cronctl for its lines, and then replaces it. Only web1 can be reached by Ansible.
    release_modules(web1).cronlock_guards()
    playbooks.run("rollout", cronlock_jobs=jobs, cronlock_manage_service=False)
    entries[web1] = by_name(json.loads(web1.run("cronctl list --json").stdout))
    assert {name for name, job in entries[web1].items() if job["kind"] == "managed"} == {job["name"] for job in jobs}
    assert {name for name, job in entries[web1].items() if job["state"] == "running"} == {"on-web1", "on-web2"}
    processes |= start(web1, [entries[web1]["today"]], tick + 2)
    processes["member"] = spawn(web1, entries[web1]["member"], tick + 2)
    assert is_kept_out(web1, "on-web2") and is_kept_out(web2, "on-web1") and is_kept_out(web2, "today")
    assert "web2" in web1.run("cronlock --status on-web2").stdout
    assert "web1" in web2.run("cronlock --status today").stdout

    entries[web2] = by_name(Modules(web2).cron_guarded(jobs=jobs))
    assert is_kept_out(web2, "on-web1")
    # Today's guards have been at each job's state. A holder that could no longer renew would stop its job.
    for job in jobs:
        wait_for_renewal(store, job["name"])
    assert starts_of(web1, "member") == []
    let_finish(web1, *processes)
    assert {name: process.wait(30) for name, process in processes.items()} == dict.fromkeys(processes, 0)
    assert {name: len(starts_of(web1, name)) for name in processes} == dict.fromkeys(processes, 1)


def test_each_tick_runs_once_with_rising_fences(fleet, tick):
    def launch_at(host, at):
        for job in entries[host].values():
            launch(host, job, env=clock_at(at + 2))

    def job(name, **options):
        note = f"echo $CRONLOCK_TICK $CRONLOCK_FENCE $(hostname) >>/shared/{name}"
        return {"name": name, "job": note, "guard": "cronlock", **options}

    jobs = [job("plain"), job("careful", timezone="Asia/Tokyo", catch_up="1h", rerun_if_lost=True)]
    entries = fleet(jobs)
    web1, web2 = entries
    ticks = [tick + 60 * minute for minute in range(4)]
    launch_at(web2, ticks[0])

    entries[web1] = by_name(Modules(web1).cron_guarded(jobs=jobs))
    launch_at(web1, ticks[0])
    for at, hosts in ((ticks[1], (web1, web2)), (ticks[2], (web2, web1))):
        for host in hosts:
            launch_at(host, at)
    with ThreadPoolExecutor() as pool:
        list(pool.map(launch_at, entries, [ticks[3]] * 2))

    for name in ("plain", "careful"):
        runs = [line.split() for line in web1.read(f"/shared/{name}").splitlines()]
        fences = [int(fence) for _, fence, _ in runs]
        assert [int(at) for at, _, _ in runs] == ticks and fences == sorted(set(fences))
        assert [ran_on for _, _, ran_on in runs[:3]] == ["web2", "web1", "web2"]


def test_the_old_solo_keeps_out_of_a_run_under_todays(host, old, modules, tick):
    job = gated_job("slow", user="alice", schedule=daily_at(tick))
    [written] = old.cron_guarded(**job, bin_dir="/opt/release/bin")["jobs"]
    processes = start(host, modules.cron_guarded(**job)["jobs"], tick + 2)
    launch(host, written, timeout=20)
    let_finish(host, "slow")
    assert processes["slow"].wait(30) == 0 and len(starts_of(host, "slow")) == 1
    assert launch(host, written).returncode == 0 and len(starts_of(host, "slow")) == 2
