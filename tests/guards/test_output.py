"""`output: keep` and `quiet`, with real processes."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.history import LONGEST_TAIL, Tail
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._store import processes
from ansible_collections.ops.cronlock.plugins.module_utils._store.record_files import OutputFiles, record_id

from lab.waiting import wait_for
from support.guards import wait_until_gone

KEEP = ("-name=a", "-output=keep")
QUIET = ("-name=a", "-output=quiet")
BOTH_STREAMS = "echo out; echo err >&2; exit {}"


@pytest.fixture
def kept(layout, port):
    return OutputFiles(layout.state, os.geteuid(), Job(guard="solo", name="a", port=port))


@pytest.fixture
def stem(layout, port):
    return f"{layout.state}/{os.geteuid()}/{record_id(Job(guard='solo', name='a', port=port))}.output"


def relay_of(job):
    """The process that reads the job's standard output."""
    output = f"/proc/{job}/fd/1"
    # While the job announces itself, its output is the file that it writes.
    wait_for(Path(output).is_fifo, "the job's output to be a pipe")
    pipe = os.readlink(output)
    for process in processes.load(processes.all_pids()):
        if process.name == "clk-o" and pipe in open_files(process.pid):
            return process.pid
    raise AssertionError("the job has no relay")


def open_files(pid):
    return subprocess.run(f"readlink /proc/{pid}/fd/*", shell=True, capture_output=True, text=True).stdout.split()


def test_keep_passes_each_stream_on_and_keeps_both(solo, kept, stem):
    done = solo.run(*KEEP, BOTH_STREAMS.format(3))
    assert (done.returncode, done.stdout, done.stderr) == (3, "out\n", "err\n")
    [last] = kept.recent()
    assert (last.run.outcome, last.run.exit_code, sorted(last.tail.data.split())) == ("failed", 3, [b"err", b"out"])
    assert os.stat(f"{stem}-0").st_mode & 0o777 == 0o600


def test_streams_that_are_one_file_stay_in_order_and_whole(solo, kept):
    solo.redirect("2>&1")
    done = solo.run(*KEEP, "for n in $(seq 20000); do echo $n; echo e$n >&2; done")
    assert done.stdout == "".join(f"{n}\ne{n}\n" for n in range(1, 20001))
    assert kept.recent()[0].tail == Tail(data=done.stdout.encode()[-LONGEST_TAIL:], cut=len(done.stdout) - LONGEST_TAIL)


@pytest.mark.parametrize(
    ("exit_code", "variables", "shown"),
    [(0, {}, ("", "")), (1, {}, ("out\n", "err\n")), (0, {"now": "yes"}, ("out\n", "err\n"))],
)
def test_quiet_shows_only_a_failure_or_a_run_by_hand(solo, kept, exit_code, variables, shown):
    done = solo.run(*QUIET, BOTH_STREAMS.format(exit_code), **variables)
    assert (done.stdout, done.stderr) == shown
    assert sorted(kept.recent()[0].tail.data.split()) == [b"err", b"out"]


def test_quiet_says_how_much_it_cut(solo):
    notice, tail = solo.run(*QUIET, "head -c 100000 /dev/zero; false").stdout.split("\n")
    assert notice == f"solo: job 'a' printed {100000 - LONGEST_TAIL} bytes before these, which were cut"
    assert tail == "\0" * LONGEST_TAIL


def test_quiet_shows_a_timeout_under_cronlock(cronlock, layout):
    done = cronlock.run("--name=q", "--output=quiet", "--timeout=1", "sh", "-c", "echo waiting; sleep 60")
    assert (done.returncode, done.stdout) == (202, "waiting\n")
    failure = OutputFiles(layout.state, os.geteuid(), Job(guard="cronlock", name="q", key="job")).last_failure()
    assert (failure.run.outcome, failure.tail.data) == ("timed_out", b"waiting\n")


def test_attempts_share_one_output_and_the_last_decides(solo, kept):
    done = solo.run(*QUIET, "-retries=2", "-retry-delay=0", "echo $CRONLOCK_ATTEMPT; [ $CRONLOCK_ATTEMPT = 3 ]")
    assert (done.returncode, done.stdout) == (0, "")
    assert [(each.run.attempts, each.tail.data) for each in kept.recent()] == [(3, b"1\n2\n3\n")]


def test_ten_runs_are_kept_and_the_last_failure_outlasts_them(solo, kept):
    for number in range(12):
        solo.run(*KEEP, f"echo {number}; [ {number} != 1 ]")
    assert [int(each.tail.data) for each in kept.recent()] == list(range(11, 1, -1))
    assert kept.last_failure().tail.data == b"1\n"


def test_a_gigabyte_costs_little_memory_and_disk(solo, kept, stem):
    run = solo.start(*KEEP, first="head -c 1G /dev/zero; echo end")
    peak_kb = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{relay_of(run.job)}/status").read_text())[1])
    assert run.finish() == 0
    assert peak_kb < 30_000 and os.path.getsize(f"{stem}-0") < LONGEST_TAIL + 500
    tail = kept.recent()[0].tail
    assert tail.data.endswith(b"\0end\n") and tail.cut + len(tail.data) == 2**30 + 4


@pytest.mark.parametrize("redirection", [">&- 2>&-", ">/dev/full 2>&1", "| true"])
def test_a_stream_that_is_closed_full_or_broken_does_not_reach_the_job(solo, kept, redirection):
    solo.redirect(redirection)
    solo.run(*KEEP, "seq 100000 && echo end")
    [last] = kept.recent()
    assert last.run.outcome == "ran" and last.tail.data.endswith(b"100000\nend\n")


def test_a_reader_that_is_late_loses_nothing_and_holds_up_no_record(solo, kept):
    guard = subprocess.Popen([*solo.argv, *KEEP, "head -c 80000 /dev/zero"], stdout=subprocess.PIPE)
    assert guard.wait(30) == 0 and kept.recent()[0].tail.cut == 80000 - LONGEST_TAIL
    assert len(guard.communicate(timeout=30)[0]) == 80000


def test_a_pipe_that_is_part_full_holds_up_no_record(solo, kept):
    reader, writer = os.pipe()
    os.write(writer, bytes(20000))
    job = "dd if=/dev/zero bs=60000 count=1 status=none"
    with open(reader, "rb") as pipe:
        guard = subprocess.Popen([*solo.argv, *KEEP, job], stdout=writer)
        os.close(writer)
        assert guard.wait(30) == 0 and kept.recent()[0].tail.cut == 60000 - LONGEST_TAIL
        assert len(pipe.read()) == 80000


def test_the_job_writes_on_while_guard_and_watchdog_are_frozen(solo):
    run = solo.start(*KEEP, first="(until [ -e go ]; do sleep 0.05; done; seq 200000; touch written) &")
    os.kill(run.guard.pid, signal.SIGSTOP)
    os.kill(run.watchdog, signal.SIGSTOP)
    (run.folder / "go").touch()
    wait_for((run.folder / "written").exists, "the job to write")
    os.kill(run.guard.pid, signal.SIGCONT)
    assert run.finish() == 0


@pytest.mark.parametrize("flags", [KEEP, QUIET])
def test_a_child_writes_after_the_guard_has_returned_and_the_lock_is_free(solo, flags):
    run = solo.start(*flags, "-release-on-exit", first="(until [ -e go ]; do sleep 0.05; done; seq 99999 && >ok) &")
    relay = relay_of(run.job)
    assert run.finish() == 0
    assert solo.run(*flags, "true").returncode == 0
    (run.folder / "go").touch()
    wait_for((run.folder / "ok").exists, "the child to write")
    wait_until_gone(relay)


def test_a_watchdog_that_lingers_does_not_keep_the_callers_pipe_open(solo):
    script = "echo started; (until [ -e finish ]; do sleep 0.05; done) >/dev/null 2>&1 &"
    try:
        assert solo.run("-output=keep", script).stdout == "started\n"
    finally:
        (solo.folder / "finish").touch()


def test_the_relay_is_no_part_of_the_run(solo, kept):
    run = solo.start(*KEEP, first="echo before")
    relay = relay_of(run.job)
    assert processes.Process(relay).argv() == ["clk-o"]
    assert relay not in [process.pid for process in processes.descendants(run.guard.pid)]
    assert not os.path.lexists(f"/proc/{relay}/fd/247")
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        os.kill(relay, number)
    assert run.finish() == 0 and kept.recent()[0].tail.data == b"before\n"
    wait_until_gone(relay)


@pytest.mark.parametrize("victim", ["guard", "watchdog"])
def test_a_run_whose_guard_was_killed_shows_and_keeps_its_output(solo, kept, victim):
    run = solo.start(*QUIET, first="echo last words >&2")
    os.kill(run.guard.pid if victim == "guard" else run.watchdog, signal.SIGKILL)
    assert wait_for(kept.last_failure, "the output to be kept").tail.data.startswith(b"last words\n")
    run.wait()
    assert "last words\n" in run.errors


def test_quiet_shows_the_output_of_a_run_that_lost_its_whole_guard(solo):
    run = solo.start(*QUIET, first="echo last words >&2")
    os.kill(run.guard.pid, signal.SIGSTOP)
    os.kill(run.watchdog, signal.SIGKILL)
    os.kill(run.guard.pid, signal.SIGKILL)
    assert run.guard.communicate(timeout=30)[1] == b"last words\n"


def test_a_relay_that_is_frozen_holds_neither_the_lock_nor_the_guard(solo):
    run = solo.start(*KEEP, exit_code=4)
    relay = relay_of(run.job)
    os.kill(relay, signal.SIGSTOP)
    try:
        assert run.finish() == 4
    finally:
        os.kill(relay, signal.SIGCONT)
    assert "its output could not be kept" in run.errors


@pytest.mark.parametrize("plant", [os.mkfifo, os.mkdir, lambda path: os.symlink(f"{path}.target", path)])
def test_what_is_not_a_plain_file_is_neither_read_nor_written(solo, kept, stem, plant):
    plant(f"{stem}-0")
    done = solo.run(*KEEP, "echo ran")
    assert (done.returncode, done.stdout) == (0, "ran\n") and "its output could not be kept" in done.stderr
    assert kept.recent() == [] and not os.path.exists(f"{stem}-0.target")


@pytest.mark.parametrize("spoil", [lambda data: data[:-1], lambda data: data[:30], lambda data: data + bytes(1 << 20)])
def test_a_damaged_file_is_left_out(solo, kept, stem, spoil):
    solo.run(*KEEP, "echo ran")
    assert len(kept.recent()) == 1
    Path(f"{stem}-0").write_bytes(spoil(Path(f"{stem}-0").read_bytes()))
    assert kept.recent() == []


@pytest.mark.parametrize(
    ("tail", "text"),
    [
        (Tail(data=b"\x1b[2J\0\xff\ta\rb\r\n"), "\\x1b[2J\\x00\\xff\ta\\rb\n"),
        (Tail(data="é ☃ \u202e\x9b".encode()), "é ☃ \\u202e\\x9b"),
        (Tail(data=b"DB_PASSWORD=hunter2 ok\n"), "DB_PASSWORD=******** ok\n"),
        (Tail(data=b"WORD=hunter2\nnext\n", cut=7), "next\n"),
    ],
)
def test_output_becomes_harmless_text(tail, text):
    assert tail.text() == text


def test_a_job_without_these_options_loads_none_of_their_code(layout, port):
    def loaded(*flags):
        argv = ["/usr/bin/python3", "-IS", "-X", "importtime", layout.program("solo"), f"-port={port}", *flags, "true"]
        return set(re.findall(r"\b(output|pings|urllib|re)$", subprocess.getoutput(" ".join(argv)), re.M))

    assert loaded("-name=a") == set()
    assert loaded(*KEEP) == {"output"}
