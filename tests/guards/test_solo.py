"""What solo keeps of the original, what it corrects, and what it adds."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from lab.waiting import wait_for
from support import COLLECTION
from support.guards import Guard, free_port, helper, is_alive, local_history, wait_until_gone

ADDRESS = f"127.{os.getuid() >> 8 & 255}.{os.getuid() & 255}.1"


def bind_as_the_original(port):
    lock = socket.socket()
    lock.bind((ADDRESS, port))
    return lock


def test_it_and_the_original_exclude_each_other(solo, port):
    with bind_as_the_original(port):
        assert solo.run("true").returncode == 98
    solo.start()
    with socket.socket() as original, pytest.raises(OSError, match="in use"):
        original.bind((ADDRESS, port))


@pytest.mark.hosts
def test_the_address_is_made_from_the_uid(host, modules):
    modules.cronlock_guards()
    for uid, address in ((1000, "127.3.232.1"), (65536 + 258, "127.1.2.1")):
        done = host.run(f"setpriv --reuid={uid} solo -port=62000 -verbose true")
        assert done.stdout == f"solo: bind {address}:62000\n"


def test_busy_is_98_with_the_originals_line_and_then_the_holder(solo, port):
    run = solo.start()
    done = solo.run("echo ran")
    first, second = done.stderr.splitlines()
    assert (done.returncode, done.stdout, first) == (98, "", f"solo({port}): Address already in use")
    assert second.startswith(f"solo: held by pid {run.guard.pid} on {socket.gethostname()}, running for ")


@pytest.mark.parametrize(
    ("flags", "code"), [(["-silent"], 0), (["-silent=1"], 0), (["-silent", "-silent=0"], 98), (["-noport"], 98)]
)
def test_flags_while_busy(solo, flags, code):
    solo.start()
    done = solo.run(*flags, "echo ran")
    assert (done.returncode, done.stdout, bool(done.stderr)) == (code, "", bool(code))


def test_the_last_port_wins_and_flags_end_at_the_command(solo):
    solo.start()
    assert solo.run(f"-port={free_port()}", "echo", "-port=1", "-silent").stdout == "-port=1 -silent\n"
    assert solo.run("-port=0", "--", "echo", "unlocked").stdout == "unlocked\n"


def test_noport_runs_without_a_lock(make_guard):
    unlocked = make_guard("solo", "-noport")
    unlocked.start()
    assert unlocked.run("echo ran").stdout == "ran\n"


def test_it_sleeps_with_the_lock_held_and_the_timeout_includes_that(solo, port):
    sleeper = solo.spawn("-sleep=600", "-timeout=3", "touch", "ran")
    wait_for(lambda: f":{port:04X} 00000000:0000 0A" in open("/proc/net/tcp").read(), "the lock")  # noqa: SIM115
    assert sleeper.wait(30) == 142
    assert not (solo.folder / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["true"], "no port"),
        (["-port=70000", "true"], "-port=70000 is too high"),
        (["-port", "3000", "true"], "write -port=VALUE"),
        (["-port=abc", "true"], "-port=abc is not a port"),
        (["-noport", "-timeout=1m", "true"], "-timeout=1m is not a number of seconds"),
        (["-noport", "-sleep=-1", "true"], "-sleep=-1 is not a number of seconds"),
        (["-port=3000"], "no command"),
    ],
)
def test_a_usage_error_is_255_and_names_its_cause(make_guard, arguments, cause):
    done = make_guard("solo").run(*arguments)
    assert done.returncode == 255 and cause in done.stderr


def test_an_unknown_flag_is_a_warning(solo):
    done = solo.run("-colour", "echo ran")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "solo: ignoring unknown flag -colour\n")


def test_one_argument_is_a_shell_command_and_several_are_not(solo):
    assert solo.run("echo a | tr a b").stdout == "b\n"
    assert solo.run("echo", "a | tr a b").stdout == "a | tr a b\n"


def test_a_script_needs_no_first_line(solo):
    script = solo.folder / "script"
    script.write_text("echo got $1\n")
    script.chmod(0o755)
    assert solo.run(script, "it").stdout == "got it\n"


def test_a_hand_written_line_returns_while_its_daemon_keeps_the_lock(solo):
    run = solo.start(first=helper("daemon", "setsid"))
    daemon = run.announced("daemon")
    (run.folder / "finish-leader").touch()
    assert run.wait() == 0
    assert solo.run("true").returncode == 98
    run.finish()
    wait_until_gone(daemon)
    wait_for(lambda: solo.run("true").returncode == 0, "the lock to end with the daemon")


def test_a_job_that_closes_its_descriptors_stays_locked(solo):
    job = "import os, sys; os.closerange(3, 1024); os.execv(sys.argv[1], sys.argv[1:])"
    solo.start(sys.executable, "-c", job, first="exec 3>/dev/null")
    assert solo.run("true").returncode == 98


@pytest.mark.hosts
def test_silent_hides_only_a_busy_port(host, modules):
    modules.cronlock_guards()
    done = host.run("solo -silent -port=80 echo ran", user="alice", check=False)
    assert (done.returncode, done.stdout) == (13, "") and "Permission denied" in done.stderr


def test_the_holder_shows_in_ss(solo, port):
    run = solo.start()
    listed = subprocess.run(["ss", "-Hltnp", f"sport = {port}"], capture_output=True, text=True).stdout
    assert f'("solo",pid={run.guard.pid},' in listed


def test_a_named_job_skips_quietly_for_its_own_run(solo):
    solo.start("-name=backup")
    done = solo.run("-name=backup", "-silent", "echo ran")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("address", [ADDRESS, "0.0.0.0"])
def test_a_named_job_says_at_once_that_a_stranger_has_its_port(solo, port, address):
    with socket.create_server((address, port)):
        done = solo.run("-name=backup", "-silent", "echo ran")
    assert (done.returncode, done.stdout) == (98, "")
    assert f"job 'backup' did not run: its port is taken by something else, pid {os.getpid()} " in done.stderr


def test_an_adopted_line_knows_a_run_from_before_its_adoption(solo, port):
    adopted = "-name=backup", "-was=solo", "-silent", "echo ran"
    with bind_as_the_original(port):
        assert solo.run(*adopted).returncode == 0
    solo.start()
    done = solo.run(*adopted)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("origin", [[], ["-adopted"], ["-adopted", "-was=solo"]])
def test_another_job_on_the_port_is_a_stranger(solo, origin):
    solo.start("-name=report")
    assert "taken by something else" in solo.run("-name=backup", *origin, "-silent", "true").stderr


def test_adopted_lines_that_shared_a_port_still_take_turns_quietly(solo):
    solo.start("-name=report", "-adopted", "-was=solo")
    done = solo.run("-name=backup", "-adopted", "-was=solo", "-silent", "echo ran")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.hosts
def test_another_users_service_on_an_adopted_lines_port_is_a_stranger(host, modules):
    modules.cronlock_guards()
    host.start_redis("--bind", "0.0.0.0", port=3000)
    done = host.run("solo -port=3000 -name=backup -adopted -was=solo -silent echo ran", user="alice", check=False)
    assert (done.returncode, done.stdout) == (98, "")
    assert "its port is taken by something else, a listening process" in done.stderr


def test_of_thirty_at_once_one_runs_and_the_rest_are_quiet(solo):
    started = [solo.start("-name=backup", "-alert-after=0", "-silent", wait=False) for _ in range(30)]
    wait_for(lambda: sum(process.poll() is None for process, _ in started) == 1, "29 skips", timeout=90)
    wait_for(lambda: any((folder / "job").exists() for _, folder in started), "the winner")
    assert sum((folder / "job").exists() for _, folder in started) == 1
    assert {(process.returncode, process.stderr.read()) for process, _ in started if process.poll() is not None} == {
        (0, b"")
    }


def test_help_and_version(make_guard):
    assert make_guard("solo").run("-help").stdout.startswith("Usage: solo -port=PORT")
    assert make_guard("solo").run("--version").stdout.startswith("solo (ops.cronlock) 2.")


@pytest.mark.parametrize("closing", [">&- 2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_not_cost_a_job_its_background_processes(solo, closing):
    solo.redirect(closing)
    run = solo.start(first="(until [ -e finish ]; do sleep 0.05; done; touch finished) &")
    (run.folder / "finish-leader").touch()
    assert run.wait() == 0
    assert solo.run("true").returncode == 98
    run.finish()
    wait_for((run.folder / "finished").exists, "the background process to finish its work")


def outcomes(layout, name, port):
    return [(run.outcome, run.exit_code) for run in local_history(layout, "solo", name, port)]


def start_lingering(solo, *flags):
    """A run whose guard has returned, and whose watchdog keeps the lock for a daemon."""
    run = solo.start(*flags, "-lock-children", first=helper("daemon", "setsid"))
    run.daemon = run.announced("daemon")
    (run.folder / "finish-leader").touch()
    assert run.wait() == 0
    return run


def test_a_run_that_lingers_is_a_success_only_once_it_has_ended(solo, layout, port):
    run = start_lingering(solo, "-name=lingers")
    assert outcomes(layout, "lingers", port) == []
    run.finish()
    wait_until_gone(run.watchdog)
    assert outcomes(layout, "lingers", port) == [("ran", 0)]


def test_a_timeout_of_a_run_that_lingers_is_recorded(solo, layout, port):
    run = start_lingering(solo, "-name=overdue", "-timeout=3")
    wait_until_gone(run.watchdog, run.daemon)
    assert outcomes(layout, "overdue", port) == [("timed_out", 142)]


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGTERM])
def test_a_stop_of_a_run_that_lingers_is_recorded(solo, layout, port, number):
    run = start_lingering(solo, "-name=halted")
    os.kill(run.watchdog, number)
    wait_until_gone(run.watchdog, run.daemon)
    assert outcomes(layout, "halted", port) == [("stopped", 0)]


SOLO_WITH_A_FAULT = """
import os, sys
from ansible_collections.ops.cronlock.plugins.module_utils._guard.main import main
from ansible_collections.ops.cronlock.plugins.module_utils._guard.process import watchdog
watchdog.Watchdog._forward = lambda self, number: 1 / 0
os._exit(main("solo", sys.argv[2:], sys.argv[1]))
"""


@pytest.fixture
def faulty_solo(layout, port, tmp_path):
    """Its watchdog raises an exception when it is sent TERM."""
    argv = [sys.executable, "-c", SOLO_WITH_A_FAULT, layout.state, f"-port={port}"]
    guard = Guard(argv, tmp_path, {"PYTHONPATH": str(COLLECTION.parents[2])})
    yield guard
    guard.close()


def test_an_exception_in_the_watchdog_is_reported_and_ends_the_job(faulty_solo):
    run = faulty_solo.start()
    os.kill(run.watchdog, signal.SIGTERM)
    assert run.wait() == 137 and not is_alive(run.job)
    assert "solo: the watchdog failed: ZeroDivisionError: division by zero" in run.errors


def test_an_exception_in_a_watchdog_that_lingers_ends_the_run_and_is_recorded(faulty_solo, layout, port):
    run = start_lingering(faulty_solo, "-name=faulty")
    os.kill(run.watchdog, signal.SIGTERM)
    wait_until_gone(run.watchdog, run.daemon)
    assert outcomes(layout, "faulty", port) == [("stopped", 137)]
