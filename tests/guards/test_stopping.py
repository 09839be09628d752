"""How a job's processes are found, when they must be stopped."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._store import processes

from support.guards import helper, is_alive, parent_of, wait_until_gone

FROM_A_THREAD = """\
import subprocess, sys, threading
threading.Thread(target=subprocess.run, args=[sys.argv[1:]]).start()
"""


def test_a_stop_reads_no_strangers_process_so_a_crowded_host_cannot_delay_it(solo, tmp_path):
    calls = tmp_path / "calls"
    solo.argv = ["strace", "-f", "-o", calls, "-e", "trace=openat", *solo.argv]
    stubborn = "trap '' TERM;"
    run = solo.start(
        "-name=crowded", first=f"({stubborn} {helper('member')}); ({stubborn} {helper('daemon', 'setsid')})"
    )
    left_behind = [run.announced("member"), run.announced("daemon")]
    os.kill(parent_of(run.watchdog), signal.SIGTERM)
    run.wait()
    assert not any(map(is_alive, left_behind))
    read = set(map(int, re.findall(r'"/proc/(\d+)/stat"', calls.read_text())))
    assert read.issuperset(left_behind)
    assert os.getpid() not in read


def test_a_process_outside_the_group_gets_term_though_its_parent_dies_of_it(solo):
    Path(solo.folder, "daemon.sh").write_text(
        "trap 'touch warned; exit' TERM; echo $$ >daemon; while [ ! -e finish ]; do sleep 0.05; done"
    )
    run = solo.start(first="setsid sh ../daemon.sh &")
    daemon = run.announced("daemon")
    run.guard.kill()
    wait_until_gone(daemon)
    assert (run.folder / "warned").exists()


@pytest.mark.parametrize("kernel_lists_children", [True, False])
def test_the_child_of_a_thread_is_found_on_any_kernel(solo, monkeypatch, kernel_lists_children):
    if not kernel_lists_children:
        monkeypatch.setattr(processes, "CHILDREN", "no-such-file")
    Path(solo.folder, "threaded.py").write_text(FROM_A_THREAD)
    run = solo.start(first=helper("daemon", f"{sys.executable} ../threaded.py setsid"))
    daemon = run.announced("daemon")
    found = {process.pid for process in processes.descendants_quickly()}
    assert {run.guard.pid, run.watchdog, run.job, daemon} <= found
    assert os.getppid() not in found
