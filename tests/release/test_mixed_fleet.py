"""The release's guards beside today's, as during a rollout."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.guards import clock_at
from support.modules import HOLD, Modules, hold, launch

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
NOON = 1_780_315_200


@pytest.fixture
def fleet(lab, host, config, old):
    """Applies a fleet job to a host with the release and to one with today's code. Returns each with its entry."""
    new_host = lab.add_host("web2", users=["alice"])
    Modules(new_host).cronlock_config(**config)

    def apply(command):
        options = {"name": "mailer", "job": command, "guard": "cronlock"}
        return [
            (host, old.cron_guarded(**options)["jobs"][0]),
            (new_host, Modules(new_host).cron_guarded(**options)["jobs"][0]),
        ]

    return apply


def finish(host, process):
    host.write("/shared/finish", "")
    assert process.wait(30) == 0
    host.path("/shared/finish").unlink()


def test_old_and_new_solo_exclude_each_other(host, old, modules):
    [old_job] = old.cron_guarded(name="slow", job=HOLD, user="alice", bin_dir="/opt/release/bin")["jobs"]
    modules.cronlock_guards()
    new_job = old_job | {"entry": old_job["entry"].replace("/opt/release/bin/", "/usr/local/bin/")}
    for holder, newcomer in ((old_job, new_job), (new_job, old_job)):
        process, pid = hold(host, holder)
        done = launch(host, newcomer)
        # A holder that it took for a stranger would give 98.
        assert (done.returncode, done.stderr, host.read("/shared/pid").strip()) == (0, "", pid)
        finish(host, process)


def test_old_and_new_cronlock_exclude_each_other_and_see_the_holder(fleet):
    members = [(host, job | {"entry": job["entry"].replace(" --key", " --now --key")}) for host, job in fleet(HOLD)]
    for minute, ((holder, held), (other, job)) in enumerate((members, members[::-1])):
        process, pid = hold(holder, held)
        at_its_tick = job | {"entry": job["entry"].replace(" --now", "")}
        assert launch(other, at_its_tick, env=clock_at(NOON + 60 * minute + 2)).returncode == 200
        assert launch(other, job).returncode == 200 and other.read("/shared/pid").strip() == pid
        assert holder.name in other.run("cronlock --status mailer").stdout
        finish(holder, process)


def test_each_tick_runs_once_with_rising_fences(host, fleet):
    members = fleet("echo $CRONLOCK_TICK $CRONLOCK_FENCE $(hostname) >>/shared/runs")
    ticks = [NOON + 60 * minute for minute in range(8)]

    def launch_at(member, tick):
        return launch(*member, env=clock_at(tick + 2)).returncode

    for number, tick in enumerate(ticks[:4]):
        in_turn = members[::-1] if number % 2 else members
        assert [launch_at(member, tick) for member in in_turn] == [0, 200]
    with ThreadPoolExecutor() as pool:
        for tick in ticks[4:]:
            assert sorted(pool.map(launch_at, members, [tick, tick])) == [0, 200]
    runs = [line.split() for line in host.read("/shared/runs").splitlines()]
    fences = [int(fence) for _, fence, _ in runs]
    assert [int(tick) for tick, _, _ in runs] == ticks and fences == sorted(set(fences))
    assert [name for _, _, name in runs[:4]] == ["web1", "web2"] * 2
