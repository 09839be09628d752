"""Time zones, retries, lock groups and release_on_exit, which mean the same under both guards."""

import os
import signal
import uuid
from pathlib import Path

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._store.processes import STOP_SIGNAL, descendants

from lab.waiting import wait_for
from support.guards import Run, files_of, free_port, helper, is_alive, local_history
from support.release import clock_at
from support.times import NOON, epoch

pytestmark = pytest.mark.faketime
MINUTELY = "--schedule=* * * * *"
COUNT = "echo $CRONLOCK_ATTEMPT >>attempts"


@pytest.fixture(params=["solo", pytest.param("cronlock", marks=pytest.mark.redis)])
def job_named(request, make_guard, layout):
    """Makes the guard of a job that has its own lock, and may be a member of the group `db`."""
    group_port = free_port()

    def make(name, *flags, in_group=False):
        flags = [f"--name={name}", *flags, *(["--lock-group=db"] if in_group else [])]
        if request.param == "solo":
            lock = free_port()
            guard = make_guard("solo", f"-lock={lock}", f"-group-port={group_port}", *flags)
            guard.busy, guard.timed_out = 98, 142
            journal = files_of(layout, Job(guard="solo", name=name, port=lock)).journal
            guard.announcement = Path(journal.path).read_text
        else:
            lock = uuid.uuid4().hex
            port = request.getfixturevalue("server").port
            guard = request.getfixturevalue("cronlock_for")(port=port, key=lock, max_skew=0)
            guard.argv += flags
            guard.busy, guard.timed_out = 200, 202
            guard.announcement = lambda: guard.run("--status", "--json").stdout
        guard.history = lambda: local_history(layout, request.param, name, lock)
        guard.records = lambda: [(run.outcome, run.attempts) for run in guard.history()]
        guard.attempts = lambda: (guard.folder / "attempts").read_text().split()
        return guard

    return make


def wait_until_it_waits(process):
    """Returns the pid of its watchdog."""

    def watchdog():
        assert process.poll() is None, process.stderr.read()
        return next((each.parent for each in descendants(process.pid) if each.argv() == ["sleep", "2147483647"]), None)

    return wait_for(watchdog, "the guard to wait")


def ticks_run(guard, launches):
    runs = [guard.run("printenv", "CRONLOCK_TICK", **clock_at(at + 2)) for at in launches]
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * len(runs)
    return [int(run.stdout) if run.stdout else None for run in runs]


def test_a_job_runs_at_its_time_in_its_own_zone_and_other_launches_leave_no_trace(job_named):
    guard = job_named("billing", "--schedule=30 2 * * *", "--timezone=America/New_York")
    tick = epoch("2026-06-01T06:30:00Z")
    assert ticks_run(guard, [tick - 4 * 3600, tick, tick + 1, tick + 900]) == [None, tick, None, None]
    assert guard.records() == [("ran", 1)]


def test_a_time_that_the_zone_skips_or_repeats_runs_once(job_named):
    guard = job_named("billing", "--schedule=37 2 * * *", "--timezone=Europe/Berlin")
    jump = epoch("2026-03-29T01:00:00Z")
    assert ticks_run(guard, [jump - 480, jump + 420, jump + 1320]) == [None, jump, None]
    first = epoch("2026-10-25T02:37:00+02:00")
    assert ticks_run(guard, [first, first + 3600]) == [first, None]


def test_the_job_does_not_see_the_zone_of_its_schedule(job_named):
    guard = job_named("billing", MINUTELY, "--timezone=Asia/Tokyo")
    assert guard.run("sh", "-c", "echo ${TZ-none}").stdout == "none\n"


def test_an_unknown_zone_runs_nothing(job_named):
    done = job_named("billing", MINUTELY, "--timezone=Mars/Olympus").run("echo", "ran")
    assert done.returncode and done.stdout == "" and "Mars/Olympus" in done.stderr


@pytest.mark.parametrize(("needed", "code", "record"), [(2, 0, ("ran", 2)), (9, 1, ("failed", 3))])
def test_attempts_go_on_until_one_succeeds_and_leave_one_record(job_named, needed, code, record):
    guard = job_named("sync", MINUTELY, "--retries=2", "--retry-delay=0")
    script = f"echo $CRONLOCK_TICK $CRONLOCK_ATTEMPT; [ $CRONLOCK_ATTEMPT = {needed} ]"
    done = guard.run("sh", "-c", script, **clock_at(NOON + 2))
    assert done.stdout.splitlines() == [f"{NOON} {attempt + 1}" for attempt in range(record[1])]
    assert (done.returncode, guard.records()) == (code, [record])


def test_each_attempt_has_its_own_timeout(job_named):
    guard = job_named("sync", "--retries=1", "--retry-delay=0", "--timeout=1")
    done = guard.run("sh", "-c", f"sleep 0.2; {COUNT}; exec sleep 60")
    assert (done.returncode, guard.attempts(), guard.records()) == (guard.timed_out, ["1", "2"], [("timed_out", 2)])


def test_an_attempt_waits_for_what_the_one_before_left_running(job_named):
    guard = job_named("sync", "--retries=1", "--retry-delay=0")
    guard.run("sh", "-c", f"{COUNT}; (sleep 0.3; echo ended >>attempts) & exit 1")
    assert guard.attempts() == ["1", "ended", "2", "ended"]


def test_no_attempt_starts_after_the_next_tick(job_named):
    guard = job_named("sync", MINUTELY, "--retries=1", "--retry-delay=30")
    assert guard.run("false", **clock_at(NOON + 40)).returncode == 1 and guard.records() == [("failed", 1)]


@pytest.mark.parametrize("number", [signal.SIGTERM, STOP_SIGNAL])
def test_no_attempt_follows_a_term_or_a_stop(job_named, number):
    guard = job_named("sync", "--retries=1", "--retry-delay=0")
    run = guard.start()
    os.kill(run.watchdog if number == STOP_SIGNAL else run.guard.pid, number)
    assert run.wait() == 143 and guard.history()[0].attempts == 1


def test_no_attempt_follows_a_stop_that_comes_while_a_timeout_ends_the_job(job_named):
    guard = job_named("sync", "--retries=1", "--retry-delay=0", "--timeout=1")
    run = guard.start(first="trap 'echo $$ >termed' TERM")
    run.announced("termed")
    os.kill(run.watchdog, STOP_SIGNAL)
    run.finish()
    assert guard.records() == [("stopped", 1)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, STOP_SIGNAL])
def test_the_lock_is_kept_between_attempts_until_the_wait_is_ended(job_named, number):
    guard = job_named("sync", "--retries=1", "--retry-delay=600")
    process = guard.spawn("sh", "-c", f"{COUNT}; exit 3")
    watchdog = wait_until_it_waits(process)
    assert guard.run("true").returncode == guard.busy
    os.kill(watchdog if number == STOP_SIGNAL else process.pid, number)
    wait_for(lambda: guard.records() == [("skipped", 1), ("stopped", 1)], "the run's record")
    wait_for(lambda: guard.run("true").returncode == 0, "the lock to be free")
    assert guard.attempts() == ["1"]


def test_members_of_a_group_take_turns(job_named, tmp_path):
    script = f"echo in >>{tmp_path}/log; sleep 0.2; echo out >>{tmp_path}/log"
    members = [job_named(name, in_group=True).spawn("sh", "-c", script) for name in ("dump", "vacuum", "reindex")]
    assert [member.wait(60) for member in members] == [0, 0, 0]
    assert (tmp_path / "log").read_text().split() == ["in", "out"] * 3


def test_waiters_cannot_pile_up_and_a_timeout_counts_from_the_jobs_start(job_named):
    dump = job_named("dump", in_group=True).start()
    vacuum = job_named("vacuum", "--timeout=2", in_group=True)
    waiter = vacuum.spawn("true")
    wait_until_it_waits(waiter)
    assert vacuum.run("true").returncode == vacuum.busy
    wait_for(lambda: descendants(waiter.pid)[0].age() > 2, "the wait to outlast the timeout")
    dump.finish()
    assert waiter.wait(60) == 0 and vacuum.records() == [("skipped", 1), ("ran", 1)]


@pytest.mark.parametrize("flags", [[MINUTELY], ["--schedule=0 12 * * *", "--zone=UTC", "--catch-up=55"]])
def test_a_member_gives_up_at_its_next_tick_or_its_windows_end_and_names_the_holder(job_named, flags):
    dump = job_named("dump", in_group=True).start()
    vacuum = job_named("vacuum", *flags, in_group=True)
    done = vacuum.run("echo", "ran", **clock_at(NOON + 53))
    [record] = vacuum.history()
    assert (done.returncode, done.stdout, record.outcome) == (vacuum.busy, "", "skipped")
    assert "dump" in record.note and f"pid {dump.guard.pid}" in record.note
    dump.finish()
    assert vacuum.run("echo", "ran", **clock_at(NOON + 54)).stdout == "ran\n"  # It gave its tick back.


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, STOP_SIGNAL])
def test_a_member_that_is_stopped_while_it_waits_never_starts(job_named, number):
    dump = job_named("dump", in_group=True).start()
    vacuum = job_named("vacuum", in_group=True)
    waiter = vacuum.spawn("touch", "ran")
    watchdog = wait_until_it_waits(waiter)
    os.kill(watchdog if number == STOP_SIGNAL else waiter.pid, number)
    wait_for(lambda: vacuum.records() == [("missed", 1)], "the run's record")
    assert dump.finish() == 0 and not (vacuum.folder / "ran").exists()


def test_a_killed_holder_frees_its_group_only_when_its_job_is_gone(job_named):
    dump = job_named("dump", in_group=True).start(first="trap 'sleep 0.7; exit' TERM")
    waiter, folder = job_named("vacuum", in_group=True).start(wait=False)
    wait_until_it_waits(waiter)
    dump.guard.kill()
    Run(waiter, folder)
    assert not is_alive(dump.job)


def test_with_release_on_exit_each_tick_starts_a_worker_that_lives_on(job_named):
    guard = job_named("spawn", MINUTELY, "--release-on-exit", "--timeout=30")
    script = "nohup sleep 60 >/dev/null 2>&1 & echo $!"
    workers = [int(guard.run("sh", "-c", script, **clock_at(NOON + 60 * minute + 2)).stdout) for minute in range(3)]
    are_alive = [is_alive(worker) for worker in workers]
    for worker in workers:
        os.kill(worker, signal.SIGKILL)
    assert are_alive == [True] * 3 and guard.records() == [("ran", 1)] * 3


@pytest.mark.parametrize("has_ended", [True, False])
def test_the_message_about_a_stuck_job_names_release_on_exit_when_that_is_the_cure(job_named, has_ended):
    guard = job_named("spawn", MINUTELY, "--alert-after=1")
    run = guard.start(first=helper("worker", "nohup"), **clock_at(NOON + 2))
    run.announced("worker")
    if has_ended:
        (run.folder / "finish-leader").touch()
        wait_for(lambda: "background" in guard.announcement(), "the command to end")
    said = guard.run("true", **clock_at(NOON + 62)).stderr
    assert "is stuck" in said and ("release_on_exit" in said) == has_ended


@pytest.mark.parametrize(("word", "runs"), [("no", False), ("False", False), ("0", False), (" Yes", True), ("1", True)])
@pytest.mark.parametrize("program", ["solo", "cronlock"])
def test_both_guards_read_yes_and_no_alike(request, program, word, runs):
    guard = request.getfixturevalue(program)
    flags = ["--name=leap", "--schedule=0 0 29 2 *", "--timezone=UTC"]
    assert guard.run(*flags, "echo", "ran", now=word).stdout == ("ran\n" if runs else "")
    unclear = guard.run(*flags, "echo", "ran", now="maybe")
    assert unclear.returncode and "CRONLOCK_NOW=maybe is not valid" in unclear.stderr


def test_a_config_file_cannot_make_every_launch_one_by_hand(cronlock, tmp_path):
    (tmp_path / "conf").write_text("CRONLOCK_NOW=yes\nCRONLOCK_MISSED=yes\n")
    flags = [f"--config={tmp_path}/conf", "--schedule=0 0 29 2 *"]
    assert [cronlock.run(*flags, "echo", "ran").stdout for _ in range(2)] == ["ran\n", ""]
