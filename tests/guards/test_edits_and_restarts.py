"""No edit, new host or restart doubles a period's run, and a tick that never started stays free."""

import os
import signal
import time

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.options import flags_of
from ansible_collections.ops.cronlock.plugins.module_utils._store.processes import STOP_SIGNAL

from lab.redis_servers import RedisServer
from lab.waiting import wait_for
from support.guards import Guard, children_of, files_of, free_port, install_guards, note_as_applied
from support.release import clock_at

pytestmark = [pytest.mark.faketime, pytest.mark.redis]
HOUR = 3600
DAY = 24 * HOUR
TWO = (int(time.time()) // DAY + 2) * DAY + 2 * HOUR  # 02:00 UTC, when Redis's own clock is still before it.
SHOW = "sh", "-c", "echo $CRONLOCK_TICK $CRONLOCK_ATTEMPT"


class Host:
    """It has the managed job `billing`, daily at 02:00 with 6 hours to catch up."""

    def __init__(self, folder, guard, redis_port, prefix, applied=TWO - HOUR, **options):
        self.layout = install_guards(folder, os.environ.get("GUARD_VENV"))
        env = {"HOST": "127.0.0.1", "PORT": redis_port, "PREFIX": prefix, "MAX_SKEW": 0, "RECONNECT_ATTEMPTS": 0}
        self.guard = Guard([self.layout.program(guard)], folder, {f"CRONLOCK_{k}": str(v) for k, v in env.items()})
        lock = {"port": free_port()} if guard == "solo" else {"key": "billing"}
        self.job = Job(guard=guard, name="billing", job_set="default", schedule="0 2 * * *", zone="UTC", **lock)
        self.apply(applied, **{"catch_up": 6 * HOUR, **options})

    def apply(self, at, **changes):
        self.job = self.job.replace(**changes)
        journal = note_as_applied(self.layout, self.job, at)
        if self.job.guard == "cronlock":
            spans = "".join(span.line() for span in journal.spans).replace("\t", "\\t").replace("\n", "\\n")
            job = f'{{"key": "billing", "name": "billing", "spans": "{spans}"}}\n'
            assert self.guard.run("--prepare", "--json", stdin=job, **clock_at(at)).returncode == 0

    @property
    def flags(self):
        return [f"--{name}" if value is None else f"--{name}={value}" for name, value in flags_of(self.job).items()]

    def launch(self, at, **env):
        self.done = self.guard.run(*self.flags, *SHOW, **clock_at(at + 2), **env)
        return tuple(map(int, self.done.stdout.split()))

    def outcomes(self):
        return [run.outcome for run in files_of(self.layout, self.job).log(None).runs]


@pytest.fixture
def hosts(tmp_path, prefix, server):
    made = []

    def add(guard="cronlock", redis_port=server.port, **options):
        made.append(Host(tmp_path / f"host{len(made)}", guard, redis_port, prefix, **options))
        return made[-1]

    yield add
    for host in made:
        host.guard.close()


both_guards = pytest.mark.parametrize("guard", ["solo", "cronlock"])


@both_guards
@pytest.mark.parametrize(
    ("change", "tick"), [({"schedule": "30 2 * * *"}, TWO + 1800), ({"zone": "Etc/GMT+3"}, TWO + 3 * HOUR)]
)
def test_an_edit_after_the_days_run_does_not_run_the_day_again(hosts, guard, change, tick):
    host = hosts(guard)
    assert host.launch(TWO) == (TWO, 1)
    host.apply(TWO + 60, **change)
    assert [host.launch(tick), host.launch(tick + 300), host.launch(tick + DAY)] == [(), (), (tick + DAY, 1)]
    assert host.outcomes() == ["ran", "superseded", "ran"]


def test_a_host_with_the_old_line_does_not_catch_up_a_day_that_has_run(hosts):
    stale, moved = hosts(), hosts()
    moved.apply(TWO - 60, schedule="30 2 * * *")
    for day in (0, DAY):
        assert [moved.launch(TWO + day + 1800), stale.launch(TWO + day + 5400)] == [(TWO + day + 1800, 1), ()]
        assert ("for the second time" in stale.done.stderr) == bool(day)


def test_an_edit_after_a_run_that_redis_has_forgotten_does_not_run_the_day_again(hosts, redis, prefix):
    first, second = hosts(), hosts()
    assert first.launch(TWO) == (TWO, 1)
    redis.delete(*redis.keys(prefix + "*"))
    second.apply(TWO + 60, schedule="30 2 * * *")
    assert (second.launch(TWO + 1800), second.outcomes()) == ((), ["superseded"])


def test_a_new_host_catches_up_what_the_fleet_missed_and_refuses_a_run_by_hand_until_then(hosts):
    hosts()
    new = hosts(applied=TWO + HOUR)
    assert new.launch(TWO + HOUR + 60, now="yes") == () and "waits to be caught up" in new.done.stderr
    assert [new.launch(TWO + HOUR + 300), new.launch(TWO + HOUR + 600)] == [(TWO, 1), ()]


def test_a_new_job_does_not_catch_up_a_tick_from_before_it(hosts):
    hosts(schedule="0 9 * * *", catch_up=0)  # Redis has had its proof for long.
    new = hosts(applied=TWO + HOUR)
    assert (new.launch(TWO + HOUR + 300), new.done.stderr, new.outcomes()) == ((), "", [])


@both_guards
def test_missed_ticks_are_told_once_before_the_next_run(hosts, guard):
    host = hosts(guard)
    assert host.launch(TWO) and host.launch(TWO + 4 * DAY) and "missed 3 ticks" in host.done.stderr
    assert host.launch(TWO + 5 * DAY + 7 * HOUR) == () and "missed its tick" in host.done.stderr
    assert (host.launch(TWO + 5 * DAY + 8 * HOUR), host.done.stderr) == ((), "")
    assert (host.launch(TWO + 6 * DAY), host.done.stderr) == ((TWO + 6 * DAY, 1), "")


def test_one_host_of_a_fleet_tells_of_a_missed_tick(hosts):
    fleet = [hosts(), hosts()]
    for host in fleet:
        host.launch(TWO + 7 * HOUR)
    assert ["missed its tick" in host.done.stderr for host in fleet] == [True, False]


@pytest.mark.parametrize("saves", [False, True], ids=["empty", "snapshot"])
def test_a_stock_redis_that_restarts_between_two_hosts_launches_does_not_run_the_tick_again(hosts, saves):
    with RedisServer("--appendonly", "no") as server:
        first, second = (hosts(redis_port=server.port, catch_up=0) for _ in range(2))
        server.client.save()
        wait_for(lambda: server.client.info("server")["uptime_in_seconds"] > 6, "Redis to be older than the tick")
        assert first.launch(TWO) == (TWO, 1)
        server.restart(empty=not saves)
        assert second.launch(TWO + 20) == () and "cannot tell whether another host ran it" in second.done.stderr


def test_a_promoted_replica_does_not_pass_for_a_lone_server_once_it_has_forgotten_its_master(hosts):
    with RedisServer() as master, RedisServer("--repl-backlog-ttl", "1") as replica:
        first, second = hosts(redis_port=master.port), hosts(redis_port=master.port)
        replica.client.execute_command("REPLICAOF", "127.0.0.1", master.port)
        wait_for(lambda: replica.is_replica_of(master) and replica.client.dbsize(), "the replica to have the state")
        replica.client.execute_command("REPLICAOF", "NO", "ONE")
        assert first.launch(TWO) == (TWO, 1)
        wait_for(lambda: not int(str(replica.replication()["master_replid2"]), 16), "it to forget its master")
        assert second.launch(TWO + HOUR, port=replica.port) == ()


def test_a_host_that_has_heard_of_the_run_is_quiet_while_redis_is_down(hosts):
    first, second = hosts(), hosts()
    run = first.guard.start(*first.flags, **clock_at(TWO + 1))
    assert (second.launch(TWO), run.finish()) == ((), 0)
    assert (second.launch(TWO + 300, port=free_port()), second.done.stderr) == ((), "")


@pytest.mark.parametrize("lost", ["journal", "all"])
def test_a_journal_that_began_under_a_clock_that_was_behind_is_no_proof(hosts, lost):
    host = hosts("solo")
    assert host.launch(TWO) == (TWO, 1)
    files = files_of(host.layout, host.job)
    for file in (files.journal, files.history) if lost == "all" else (files.journal,):
        os.unlink(file.path)
    assert [host.launch(TWO - 12 * HOUR), host.launch(TWO + HOUR), host.launch(TWO + DAY)] == [(), (), (TWO + DAY, 1)]
    assert host.launch(TWO + 2 * DAY + HOUR) == (TWO + 2 * DAY, 1)


@both_guards
@pytest.mark.parametrize(("number", "is_caught_up"), [(signal.SIGTERM, True), (STOP_SIGNAL, False)])
def test_a_waiter_that_is_ended_leaves_its_tick_free(hosts, guard, number, is_caught_up):
    group = {"lock_group": "db", **({"group_port": free_port()} if guard == "solo" else {})}
    host = hosts(guard, **group)
    other = [f"-lock={free_port()}", f"-group-port={host.job.group_port}"] if guard == "solo" else ["--key=dump"]
    dump = host.guard.start(*other, "--name=dump", "--lock-group=db")
    waiter = host.guard.spawn(*host.flags, "true", **clock_at(TWO + 1))
    [watchdog] = wait_for(lambda: [pid for pid in children_of(waiter.pid) if is_waiting(pid)], "it to wait")
    os.kill(watchdog if number == STOP_SIGNAL else waiter.pid, number)
    waiter.wait(30)
    dump.finish()
    started = [host.launch(TWO + 300), host.launch(TWO + 600, missed="yes"), host.launch(TWO + 900, missed="yes")]
    assert started == ([(TWO, 1), (), ()] if is_caught_up else [(), (TWO, 1), ()])


def is_waiting(pid):
    try:
        return any(open(f"/proc/{child}/comm").read() == "sleep\n" for child in children_of(pid))
    except OSError:
        return False


@both_guards
@pytest.mark.parametrize(("number", "again"), [(signal.SIGTERM, (TWO, 2)), (STOP_SIGNAL, ())])
def test_a_run_that_a_shutdown_cuts_short_starts_again_and_one_that_is_stopped_does_not(hosts, guard, number, again):
    host = hosts(guard, rerun_if_lost=True)
    run = host.guard.start(*host.flags, **clock_at(TWO + 1))
    os.kill(run.watchdog if number == STOP_SIGNAL else run.guard.pid, number)
    run.wait()
    assert [host.launch(TWO + 300), host.launch(TWO + 600)] == [again, ()]


def test_a_broken_config_leaves_the_tick_free(hosts):
    host = hosts()
    assert [host.launch(TWO, lease="soon"), host.launch(TWO + 300)] == [(), (TWO, 1)]
    assert host.outcomes() == ["missed", "ran"]


def test_a_host_that_has_the_groups_old_name_takes_turns_with_those_that_have_the_new(hosts):
    stale, renamed = hosts(lock_group="db"), hosts(lock_group="db")
    renamed.apply(TWO - 60, lock_group="database")
    dump = renamed.guard.start("--key=dump", "--name=dump", "--lock-group=database")
    waiter = stale.guard.spawn(*stale.flags, "true", **clock_at(TWO + 1))
    wait_for(lambda: any(map(is_waiting, children_of(waiter.pid))), "it to wait")
    assert (dump.finish(), waiter.wait(30)) == (0, 0)


def test_a_host_with_the_old_name_shares_the_ledger_that_a_renamed_host_began(hosts, server, prefix):
    stale, renamed = hosts(), hosts()
    renamed.apply(TWO - 60, name="invoices", schedule="30 1 * * *")
    files_of(renamed.layout, renamed.job).journal.update(lambda journal: journal.replace(former_names=("billing",)))
    server.client.delete(*server.client.keys(f"{prefix}*"))
    assert renamed.launch(TWO + DAY - 1800) == (TWO + DAY - 1800, 1)
    assert (stale.launch(TWO + DAY), stale.outcomes()) == ((), ["superseded"])


@both_guards
def test_a_named_tick_runs_once_unless_it_is_asked_for_again(hosts, guard):
    host = hosts(guard)
    asked = [f"{TWO}", f"{TWO}", f"{TWO},again"]
    assert [host.launch(TWO + 3 * DAY - HOUR, missed=each) for each in asked] == [(TWO, 1), (), (TWO, 1)]
