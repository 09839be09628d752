"""What both guards do for the job that they run."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from lab.waiting import wait_for
from support.guards import helper, is_alive, vanish, wait_until_gone


@pytest.fixture(params=["solo", pytest.param("cronlock", marks=pytest.mark.redis)])
def guard(request):
    guard = request.getfixturevalue(request.param)
    guard.busy, guard.timed_out = (98, 142) if request.param == "solo" else (200, 202)
    return guard


def is_free(guard):
    return guard.run("true").returncode == 0


def test_the_job_has_the_callers_streams_and_its_exit_code_is_passed_on(guard):
    done = guard.run("sh", "-c", "cat; echo err >&2; exit 7", stdin="in\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in\n", "err\n")


def test_the_job_has_the_callers_environment_and_signal_settings(guard):
    show = "env | grep -v -e ^CRONLOCK_ | sort; grep -E 'Sig(Ign|Blk)' /proc/self/status"
    bare = subprocess.run(["sh", "-c", show], env=guard.env, cwd=guard.folder, capture_output=True, text=True)
    assert guard.run("sh", "-c", show).stdout == bare.stdout


def test_the_job_leads_its_own_process_group(guard):
    run = guard.start()
    assert os.getpgid(run.job) == run.job


def test_a_job_ended_by_a_signal_gives_the_shells_code(guard):
    assert guard.run("sh", "-c", "kill -9 $$").returncode == 137


@pytest.mark.parametrize(
    ("command", "code", "reason"), [("no-such", 127, "No such file"), ("/etc/passwd", 126, "denied")]
)
def test_a_command_that_cannot_start_is_reported_and_frees_the_lock(guard, command, code, reason):
    done = guard.run(command, "argument")
    assert done.returncode == code
    assert f"cannot run {command}" in done.stderr and reason in done.stderr
    assert is_free(guard)


def test_a_missing_folder_is_reported(guard):
    done = guard.run("--chdir=/no/such", "echo", "ran")
    assert (done.returncode, done.stdout) == (126, "")
    assert "cannot enter /no/such" in done.stderr


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "USR2", "QUIT"])
def test_signals_are_forwarded_and_the_lock_is_released(guard, name):
    run = guard.start(first=f"trap 'exit 9' {name}")
    run.guard.send_signal(signal.Signals[f"SIG{name}"])
    assert run.wait() == 9
    assert is_free(guard)


def test_a_timeout_ends_every_descendant_even_one_that_ignores_it(guard):
    run = guard.start(
        "--timeout=5", first=f"trap '' TERM; {helper('daemon', 'setsid')} {helper('timed', 'timeout 99')}"
    )
    others = run.announced("daemon"), run.announced("timed")
    assert run.wait() == guard.timed_out
    assert not any(map(is_alive, (run.job, *others)))
    assert "reached its timeout" in run.errors
    assert is_free(guard)


@pytest.mark.parametrize("victim", ["guard", "guard's group", "watchdog"])
def test_the_job_is_gone_before_the_lock_of_a_killed_guard_passes_on(guard, victim):
    run = guard.start(first=f"trap '' TERM; {helper('daemon', 'setsid')}")
    pids = f"{run.job} {run.announced('daemon')}"
    os.kill({"guard": run.guard.pid, "guard's group": -run.guard.pid, "watchdog": run.watchdog}[victim], signal.SIGKILL)
    survivors = f"for pid in {pids}; do kill -0 $pid 2>/dev/null && echo $pid; done; echo checked"
    assert wait_for(lambda: guard.run("sh", "-c", survivors).stdout, "the lock to pass on") == "checked\n"


def test_the_kernel_ends_the_job_when_guard_and_watchdog_are_killed_together(guard):
    run = guard.start(first="trap '' TERM HUP")
    vanish(run.guard.pid)
    wait_until_gone(run.job)


def test_the_watchdog_does_not_answer_to_the_guards_name(guard):
    with open(f"/proc/{guard.start().watchdog}/cmdline") as file:
        wait_for(lambda: file.seek(0) == 0 and file.read().rstrip("\0") == "clk-w", "the new name")


def test_a_frozen_watchdog_is_resumed(guard):
    run = guard.start(exit_code=4)
    os.kill(run.watchdog, signal.SIGSTOP)
    assert run.finish() == 4


def test_a_frozen_guard_does_not_keep_the_lock_of_a_finished_job(guard):
    run = guard.start(exit_code=4)
    run.guard.send_signal(signal.SIGSTOP)
    assert run.finish() == 4


def test_a_managed_lock_lasts_until_the_group_is_empty_but_not_for_a_daemon(guard):
    run = guard.start("--name=job", first=f"{helper('worker')} {helper('daemon', 'setsid')}")
    daemon = run.announced("daemon")
    run.announced("worker")
    (run.folder / "finish-leader").touch()
    wait_until_gone(run.job)
    assert guard.run("true").returncode == guard.busy
    (run.folder / "finish-worker").touch()
    assert run.wait() == 0
    assert is_free(guard) and is_alive(daemon)


@pytest.mark.parametrize("naming", [["--name=job"], [], ["--name=job", "--was=guard"]])
def test_with_lock_children_a_daemon_keeps_the_lock(guard, naming):
    run = guard.start(*naming, "--lock-children", first=helper("daemon", "setsid"))
    run.announced("daemon")
    (run.folder / "finish-leader").touch()
    wait_until_gone(run.job)
    assert guard.run("true").returncode == guard.busy
    assert is_alive(run.watchdog)
    run.finish()
    wait_for(lambda: is_free(guard), "the lock to end with the daemon")


def on_terminal(guard, *arguments, typed=b""):
    master, slave = pty.openpty()
    take_terminal = (
        "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
    )
    argv = [sys.executable, "-c", take_terminal, *guard.argv, *arguments]
    os.write(master, typed)
    subprocess.run(argv, stdin=slave, stdout=slave, stderr=slave, env=guard.env, start_new_session=True, timeout=30)
    os.set_blocking(master, False)
    shown = os.read(master, 4096).decode()
    os.close(master), os.close(slave)
    return shown


def test_the_job_can_read_the_terminal(guard):
    assert "got hello" in on_terminal(guard, "sh", "-c", "read word </dev/tty; echo got $word", typed=b"hello\n")


def test_a_skip_on_a_terminal_says_why(guard):
    run = guard.start()
    quiet = ["-silent"] if guard.busy == 98 else []
    assert f"held by pid {run.guard.pid} " in on_terminal(guard, *quiet, "true")


@pytest.mark.parametrize(
    ("closing", "left_open"), [(">&- 2>&-", "0"), ("<&-", "12"), (">&-", "02"), ("2>&-", "01"), ("<&- >&- 2>&-", "")]
)
def test_the_job_runs_with_the_streams_closed_that_its_line_closes(guard, closing, left_open):
    (guard.folder / "conf").write_text("echo reading the config\n")
    guard.redirect(closing)
    job = "for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ] && open=$open$fd; done; echo $open >open; exit 7"
    assert guard.run("sh", "-c", job, config="conf").returncode == 7
    assert (guard.folder / "open").read_text() == f"{left_open}\n"


def test_a_message_about_the_holder_hides_its_secrets_before_it_is_cut_short(guard):
    url = f"https://me:hunter2{'x' * 400}@example.org"
    guard.start("--name=secretive", "env", "STRIPE_KEY=a hunter2", f"URL={url}")
    flags = ["-silent"] if guard.busy == 98 else ["--schedule=* * * * *"]
    said = guard.run("--name=secretive", "--alert-after=1", *flags, "true").stderr
    assert "is stuck" in said and "env STRIPE_KEY=******** URL=https://me:********@example.org" in said
