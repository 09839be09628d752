"""Installs the guards in a scratch folder, and runs jobs under them on this machine's loopback."""

import ctypes
import itertools
import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest import mock

from ansible_collections.ops.cronlock.plugins.module_utils._host.activity import is_bindable
from ansible_collections.ops.cronlock.plugins.module_utils._host.install import installer as install
from ansible_collections.ops.cronlock.plugins.module_utils._model import history
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.timeline import followed_by
from ansible_collections.ops.cronlock.plugins.module_utils._store import record_files, zones
from ansible_collections.ops.cronlock.plugins.module_utils._store.layout import Layout

from lab.waiting import wait_for

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def install_guards(folder, venv=None):
    """`venv` is a Python installation for them to run in, instead of the system's."""
    layout = Layout(f"{folder}/bin")
    os.makedirs(f"{layout.state}/{os.geteuid()}")
    with mock.patch.object(install, "SYSTEM_PYTHON", f"{venv}/bin/python3" if venv else install.SYSTEM_PYTHON):
        install.Installer(layout).install(["solo", "cronlock"])
    Path(layout.bin_dir, "cronlock.conf").touch()  # Hides the machine's own.
    return layout


_PORT_CLAIM = socket.socket(socket.AF_UNIX)


@cache
def _own_ports():
    """Ports that no other test process gets while this one lives, though it may be of another pytest.

    There are enough that none comes twice: a job's history goes by its port, and would be an earlier test's.
    """
    for first in range(20000, 32000, 500):
        with suppress(OSError):
            _PORT_CLAIM.bind(f"\0cronlock-test-ports-{first}")
            return itertools.cycle(range(first, first + 500))
    raise OSError("other test processes have claimed all ports")


def free_port():
    """Below the ephemeral range, where another test's connection cannot take it."""
    return next(filter(is_bindable, _own_ports()))


def local_history(layout, guard, name, lock):
    job = Job(guard=guard, name=name, **{"port" if guard == "solo" else "key": lock})
    return history.parse(files_of(layout, job).history.read())


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[1])


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def wait_until_gone(*pids, timeout=30):
    wait_for(lambda: not any(map(is_alive, pids)), f"pids {pids} to end", timeout)


def vanish(guard):
    """As in a power cut, neither the guard of that pid nor its watchdog gets to act on the other's death.

    The watchdog dies first. Freezing it would not do: the kernel wakes a frozen process group when it is orphaned.
    """
    os.kill(guard, signal.SIGSTOP)
    pids = [*children_of(guard), guard]
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    wait_until_gone(*pids)


@contextmanager
def paused(*pids):
    """As with a whole machine, no signal or timer wakes them. After SIGSTOP, a guard may wake and renew in time."""
    libc = ctypes.CDLL(None, use_errno=True)

    def trace(request, pid):
        assert libc.ptrace(request, pid, None, None) == 0, os.strerror(ctypes.get_errno())

    for pid in pids:
        trace(PTRACE_SEIZE, pid)
        trace(PTRACE_INTERRUPT, pid)
        os.waitpid(pid, 0)
    try:
        yield
    finally:
        for pid in pids:
            trace(PTRACE_DETACH, pid)


class Run:
    """A guard whose job has announced its pid, and goes on until `finish` unless it is stopped."""

    def __init__(self, process, folder):
        self.guard, self.folder = process, folder
        self.job = self.announced("job")
        self.watchdog = parent_of(self.job)

    def announced(self, name):
        def pid():
            text = (self.folder / name).read_text() if (self.folder / name).exists() else ""
            assert text or self.guard.poll() in (None, 0), f"exit {self.guard.returncode}: {self.guard.stderr.read()}"
            return text.endswith("\n") and int(text)

        return wait_for(pid, f"{name} to start")

    def finish(self):
        (self.folder / "finish").touch()
        return self.wait()

    def wait(self):
        code = self.guard.wait(60)
        os.set_blocking(self.guard.stderr.fileno(), False)
        self.errors = (self.guard.stderr.read() or b"").decode()
        return code


class Guard:
    def __init__(self, argv, folder, env=None):
        self.argv, self.folder, self.env = argv, folder, {"PATH": "/usr/bin:/bin", **(env or {})}
        self._runs = []

    def run(self, *arguments, stdin="", **env):
        options = {"capture_output": True, "text": True, "timeout": 90, "start_new_session": True, "check": False}
        return subprocess.run(self._argv(arguments), input=stdin, env=self._env(env), cwd=self.folder, **options)

    def spawn(self, *arguments, cwd=None, **env):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        folder = cwd or self.folder
        process = subprocess.Popen(
            self._argv(arguments), env=self._env(env), cwd=folder, start_new_session=True, **streams
        )
        self._runs.append((process, folder))
        return process

    def start(self, *flags, first=":", exit_code=0, wait=True, **env):
        """`first` is shell code that the job runs before it announces itself."""
        folder = self.folder / f"run{len(self._runs)}"
        folder.mkdir()
        script = (
            f"{first}\necho $$ >job\nwhile [ ! -e finish -a ! -e finish-leader ]; do sleep 0.05; done\nexit {exit_code}"
        )
        process = self.spawn(*flags, "/bin/sh", "-c", script, cwd=folder, **env)
        return Run(process, folder) if wait else (process, folder)

    def redirect(self, redirections):
        """End each later command line with these, as a crontab would."""
        self.argv = ["/bin/sh", "-c", f'exec "$@" {redirections}', "sh", *self.argv]

    def close(self):
        for process, folder in self._runs:
            (folder / "finish").touch()
            with suppress(ProcessLookupError):
                process.send_signal(signal.SIGKILL)
            process.wait()
            process.stderr.close()

    def _argv(self, arguments):
        return [*self.argv, *map(str, arguments)]

    def _env(self, env):
        """Upper-case names are variables. Lower-case ones are short for cronlock's."""
        named = {name if name.isupper() else f"CRONLOCK_{name.upper()}": str(value) for name, value in env.items()}
        return {**self.env, **named}


def helper(name, prefix=""):
    """Shell code for `Guard.start` that starts a background process, which announces itself as `name`."""
    loop = f"echo $$ >{name}; while [ ! -e finish -a ! -e finish-{name} ]; do sleep 0.05; done"
    return f"{prefix} sh -c '{loop}' >/dev/null 2>&1 &"


def files_of(layout, job):
    return record_files.JobFiles(layout.state, os.geteuid(), job)


def note_as_applied(layout, job, at, is_off=False):
    """Do to the job's journal what a task would at that time, and return it."""
    span = zones.span_of(job, at, is_off)
    return files_of(layout, job).journal.update(lambda journal: journal.replace(spans=followed_by(journal.spans, span)))
