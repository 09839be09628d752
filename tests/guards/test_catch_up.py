"""solo's late starts, and the proof that they need."""

import os
import subprocess
from pathlib import Path

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job

from lab.waiting import wait_for
from support.guards import (
    Guard,
    children_of,
    files_of,
    free_port,
    local_history,
    note_as_applied,
    vanish,
    wait_until_gone,
)
from support.release import clock_at
from support.times import NOON

pytestmark = pytest.mark.faketime
HOUR = 3600
DAY = 24 * HOUR
SHOW = "sh", "-c", "echo $CRONLOCK_TICK $CRONLOCK_ATTEMPT"


class Billing:
    """A daily job at noon, applied two hours before."""

    def __init__(self, make_guard, layout, port, *flags, schedule="0 12 * * *", catch_up=6 * HOUR):
        self.job = Job(guard="solo", name="billing", port=port, schedule=schedule, zone="UTC", catch_up=catch_up)
        if catch_up:
            flags = f"-schedule={schedule}", "-zone=UTC", f"-catch-up={catch_up}", *flags
        self.guard = make_guard("solo", f"-lock={port}", "-name=billing", "-silent", *flags)
        self.layout = layout
        self.file = files_of(layout, self.job).journal
        self.journal = Path(self.file.path)
        self.apply(NOON - 2 * HOUR)

    def apply(self, at):
        note_as_applied(self.layout, self.job, at)

    def launch(self, at, *flags, **env):
        self.done = self.guard.run(*flags, *SHOW, **clock_at(at + 2), **env)
        return tuple(map(int, self.done.stdout.split()))

    def start(self, at, *flags):
        return self.guard.start(*flags, **clock_at(at + 2))

    def lose(self, at):
        run = self.start(at)
        vanish(run.guard.pid)
        wait_until_gone(run.job)

    def history(self):
        return local_history(self.layout, "solo", "billing", self.job.port)

    def outcomes(self):
        return [run.outcome for run in self.history()]


@pytest.fixture
def billing_with(make_guard, layout, port):
    return lambda *flags, **options: Billing(make_guard, layout, port, *flags, **options)


@pytest.fixture
def billing(billing_with):
    return billing_with()


@pytest.mark.parametrize("schedule", ["0 12 * * *", "0\t12  * * *"])
def test_a_tick_that_was_missed_runs_late_and_once(billing_with, schedule):
    billing = billing_with(schedule=schedule)
    assert [billing.launch(NOON + late) for late in (-300, HOUR, HOUR + 300)] == [(), (NOON, 1), ()]
    assert (billing.done.returncode, billing.done.stderr, billing.outcomes()) == (0, "", ["ran"])


def test_a_tick_is_not_started_after_its_window_and_the_job_goes_on(billing):
    assert [billing.launch(NOON + 7 * HOUR), billing.launch(NOON + DAY)] == [(), (NOON + DAY, 1)]


def test_only_the_latest_of_many_missed_ticks_runs(billing_with):
    billing = billing_with(schedule="0 * * * *")
    assert [billing.launch(NOON + 400 * DAY + late) for late in (600, 900)] == [(NOON + 400 * DAY, 1), ()]


def test_a_tick_from_before_the_job_was_applied_never_runs(billing):
    billing.journal.unlink()
    billing.apply(NOON + 60)
    assert (billing.launch(NOON + 300), billing.done.stderr, billing.outcomes()) == ((), "", [])


def test_a_tick_that_waits_is_caught_up_after_an_edit_and_the_new_schedules_earlier_one_is_not(billing):
    earlier = "-schedule=0 11 * * *"
    assert [billing.launch(NOON + late, earlier) for late in (300, 600, DAY)] == [(NOON, 1), (), (NOON + DAY - HOUR, 1)]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:40])])
def test_with_no_journal_a_tick_is_missed_and_that_is_said_once(billing, damage):
    damage(billing.journal)
    assert billing.launch(NOON + 300) == () and "cannot tell whether" in billing.done.stderr
    assert billing.launch(NOON + 600) == () and billing.done.stderr == ""
    [record] = billing.history()
    assert record.outcome == "missed" and "lost its journal" in record.note
    assert billing.launch(NOON + DAY + 300) == (NOON + DAY, 1)


def test_a_tick_without_proof_is_shown_as_missed_while_an_earlier_run_goes_on(billing):
    billing.start(NOON)
    billing.journal.unlink()
    assert billing.launch(NOON + DAY + 300) == () and billing.outcomes() == ["missed"]


@pytest.mark.parametrize("late", [60, 300])
def test_a_tick_that_ran_is_neither_repeated_nor_missed_when_the_journal_is_lost(billing, late):
    billing.launch(NOON)
    billing.journal.unlink()
    assert (billing.launch(NOON + late), billing.outcomes()) == ((), ["ran"])


def test_a_claim_that_cannot_be_stored_leaves_the_tick_for_later(billing):
    # libfaketime writes a few bytes before Python ignores the signal, and a journal needs more.
    full = Guard(["env", "--ignore-signal=XFSZ", "prlimit", "--fsize=40", *billing.guard.argv], billing.guard.folder)
    done = full.run(*SHOW, **clock_at(NOON + 2))
    assert (done.returncode, done.stdout) == (13, "") and "left for later" in done.stderr
    assert billing.launch(NOON + 300) == (NOON, 1)


@pytest.mark.hosts
@pytest.mark.parametrize("fault", ["mount -o remount,ro /opt/lib/cronlock/state", "cat /dev/zero >$STATE/filler || :"])
def test_a_read_only_or_full_disk_never_doubles_a_tick(host, modules, fault):
    modules.cronlock_guards(bin_dir="/opt/bin")
    state = {"STATE": "/opt/lib/cronlock/state"}
    host.run("mkdir -p $STATE && mount -t tmpfs -o size=64k none $STATE && mkdir $STATE/0", env=state)
    line = "/opt/bin/solo -lock=20001 -name=billing '-schedule=0 12 * * *' -zone=UTC -catch-up=3600 echo ran"

    def launch(at):
        env = {name: str(value) for name, value in clock_at(at + 2).items()}
        done = host.run(line, env=env, check=False)
        assert done.returncode in (0, 13), done.stderr
        return done.stdout

    launch(NOON - 600)
    host.run(fault, env=state)
    during = [launch(NOON), launch(NOON + 300)]
    host.run("mount -o remount,rw $STATE && rm -f $STATE/filler", env=state)
    expected = ["", "", "ran\n"] if "remount" in fault else ["ran\n", "", ""]  # The journal has its block already.
    assert [*during, launch(NOON + 600)] == expected


def test_a_journal_that_is_put_back_from_a_backup_is_overruled_by_the_history(billing):
    backup = billing.journal.read_bytes()
    assert billing.launch(NOON) == (NOON, 1)
    billing.journal.write_bytes(backup)
    assert billing.launch(NOON + 300) == ()


def test_with_only_a_timezone_a_tick_whose_claim_cannot_be_stored_runs_at_each_launch(billing_with):
    zoned = billing_with("-schedule=0 12 * * *", "-timezone=UTC", catch_up=0)
    assert [zoned.launch(NOON), zoned.launch(NOON)] == [(NOON, 1), ()]
    for record in (zoned.journal, zoned.journal.with_suffix(".history")):
        record.unlink()
        record.mkdir()
    assert [zoned.launch(NOON + DAY), zoned.launch(NOON + DAY)] == [(NOON + DAY, 1), (NOON + DAY, 1)]


def test_a_tick_waits_for_the_run_before_it_and_counts_one_skip(billing):
    run = billing.start(NOON)
    assert [billing.launch(NOON + DAY + late) for late in (0, 300)] == [(), ()]
    run.finish()
    assert billing.launch(NOON + DAY + 600) == (NOON + DAY, 1)
    assert [(run.outcome, run.count) for run in billing.history()] == [("skipped", 1), ("ran", 1), ("ran", 1)]


def test_launches_that_cron_replays_at_once_run_a_tick_once(billing):
    argv = [*billing.guard.argv, *SHOW]
    env = {name: str(value) for name, value in clock_at(NOON + 302).items()}
    launches = [subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True) for _ in range(6)]
    assert "".join(launch.communicate()[0] for launch in launches) == f"{NOON} 1\n"


def test_a_clock_that_is_set_back_by_hours_repeats_no_tick(billing_with):
    billing = billing_with(schedule="* * * * *")
    for tick in range(NOON, NOON + 3 * HOUR, 60):
        billing.file.update(lambda journal, tick=tick: journal.with_tick(tick))
    assert [billing.launch(NOON), billing.launch(NOON + 3 * HOUR)] == [(), (NOON + 3 * HOUR, 1)]


def test_a_lost_run_is_reported_and_not_repeated(billing):
    billing.lose(NOON)
    assert [billing.launch(NOON + 300), billing.launch(NOON + DAY)] == [(), (NOON + DAY, 1)]
    assert "lost its run" in billing.done.stderr and billing.outcomes() == ["lock_lost", "ran"]


def test_rerun_if_lost_starts_the_tick_again_with_a_higher_attempt(billing_with):
    billing = billing_with("-rerun-if-lost")
    billing.lose(NOON)
    assert billing.launch(NOON + 200, now="yes") == ()
    assert [billing.launch(NOON + 300), billing.launch(NOON + 600)] == [(NOON, 2), ()]


def test_a_run_that_is_going_is_not_taken_for_lost(billing_with):
    billing = billing_with("-rerun-if-lost")
    billing.start(NOON)
    assert (billing.launch(NOON + 300), billing.done.stderr, billing.outcomes()) == ((), "", [])


def test_a_tick_that_is_lost_three_times_counts_as_failed(billing_with):
    billing = billing_with("-rerun-if-lost")
    billing.journal.unlink()  # The first launch begins it, after its tick.
    for late in (0, 300, 600):
        billing.lose(NOON + late)
    assert [billing.launch(NOON + 900), billing.launch(NOON + 1200)] == [(), ()]
    assert billing.outcomes() == ["lock_lost", "lock_lost", "failed"]


def test_a_tick_that_was_lost_while_it_waited_for_its_group_is_caught_up(billing_with, make_guard):
    group = "-lock-group=db", f"-group-port={free_port()}"
    billing = billing_with(*group)
    dump = make_guard("solo", f"-lock={free_port()}", *group).start()
    waiter = billing.guard.spawn(*SHOW, **clock_at(NOON + 2))
    wait_for(lambda: children_of(waiter.pid), "it to wait")
    vanish(waiter.pid)
    dump.finish()
    assert [billing.launch(NOON + 300), billing.launch(NOON + 600)] == [(NOON, 1), ()]


def test_a_group_lock_that_cannot_be_bound_leaves_the_tick_for_later(billing_with):
    billing = billing_with("-lock-group=db")
    unprivileged = ["setpriv", "--bounding-set=-net_bind_service"] if os.geteuid() == 0 else []
    if int(Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").read_text()) <= 1:
        unprivileged = ["unshare", "--net", *unprivileged]
    guard = Guard([*unprivileged, *billing.guard.argv], billing.guard.folder)
    done = guard.run("-group-port=1", *SHOW, **clock_at(NOON + 2))
    assert (done.returncode, done.stdout) == (13, "") and "cannot bind 127.0.0.2:1" in done.stderr
    assert billing.launch(NOON + 300, f"-group-port={free_port()}") == (NOON, 1)


def test_a_run_by_hand_is_refused_while_a_tick_waits(billing):
    assert billing.launch(NOON + 400, now="yes") == ()
    assert billing.done.returncode == 98 and "--missed" in billing.done.stderr
    assert billing.launch(NOON + 420, "--missed") == (NOON, 1)
    assert [billing.launch(NOON + 600), billing.launch(NOON + 700, now="yes")] == [(), (1,)]


@pytest.mark.parametrize("catch_up", [0, HOUR])
def test_missed_runs_the_latest_tick_once(billing_with, catch_up):
    billing = billing_with(catch_up=catch_up)
    assert [billing.launch(NOON + hours * HOUR, missed="yes") for hours in (8, 9)] == [(NOON, 1), ()]
    assert billing.done.returncode == 98 and "has run already" in billing.done.stderr


@pytest.mark.parametrize("catch_up", [0, HOUR])
def test_missed_refuses_a_tick_that_cron_ran(billing_with, catch_up):
    billing = billing_with(catch_up=catch_up)
    assert billing.launch(NOON) and not billing.launch(NOON + HOUR, "--missed")


def test_missed_repeats_a_tick_whose_records_are_lost(billing):
    assert billing.launch(NOON) == (NOON, 1)
    billing.journal.unlink()
    billing.journal.with_suffix(".history").unlink()
    assert [billing.launch(NOON + 300), billing.launch(NOON + 600, "--missed")] == [(), (NOON, 1)]


def test_missed_leaves_cron_the_time_to_start_a_plain_job(billing_with):
    billing = billing_with(catch_up=0)
    assert billing.launch(NOON, "--missed") == () and "not missed yet" in billing.done.stderr


def test_missed_refuses_a_job_whose_schedule_is_not_known(billing_with):
    billing = billing_with(catch_up=0)
    billing.journal.unlink()
    assert billing.launch(NOON + HOUR, "--missed") == () and "apply the job again" in billing.done.stderr


def test_ticks_cannot_be_claimed_without_a_lock(billing):
    assert billing.launch(NOON, "-lock=0") == () and billing.done.returncode == 255
