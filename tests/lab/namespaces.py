"""Starting and ending processes in other namespaces."""

import ctypes
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

CLONE_NEWPID = 0x20000000
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

libc = ctypes.CDLL(None, use_errno=True)


def popen_inside(pid, argv, **options):
    """Start argv in the PID namespace of pid.

    nsenter would leave a go-between process, and signals sent to the Popen would stop there.
    """
    with open(f"/proc/{pid}/ns/pid") as theirs, open("/proc/self/ns/pid") as ours:
        _send_children_to(theirs)
        try:
            return subprocess.Popen(argv, env={"PATH": PATH}, **{"start_new_session": True, **options})
        finally:
            _send_children_to(ours)


def _send_children_to(namespace):
    # This affects the calling thread alone.
    if libc.setns(namespace.fileno(), CLONE_NEWPID):
        raise OSError(ctypes.get_errno(), f"cannot enter {namespace.name}")


def configure_network(pid, *commands):
    """Run `ip` commands in the network namespace of pid."""
    argv = ["nsenter", f"--target={pid}", "--net", "ip", "-batch", "-"]
    subprocess.run(argv, input="\n".join(commands), text=True, env={"PATH": PATH}, check=True)


def pull_plug(pid):
    """Kill the host whose first process is pid. The link goes first, so that peers get silence and no FIN."""
    configure_network(pid, "link set eth0 down")
    os.kill(pid, signal.SIGKILL)


def start_time(pid):
    """When pid started, which tells it from a later process of that number. None once it has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        if fields[0] != "Z":
            return fields[19]
    return None
