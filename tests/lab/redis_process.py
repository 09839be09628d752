"""What every Redis of the lab can be made to do, on a host or on loopback."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from lab.waiting import wait_for

DEFAULTS = ("--save", "", "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1")
# Without this file, a server refuses every tick from before its start, and a test's server has only just started.
DEFAULTS += ("--appendonly", "yes", "--appendfsync", "no")


def redis_program():
    """The path of the server that LAB_REDIS_SERVER names, or None if it is not installed."""
    found = shutil.which(os.environ.get("LAB_REDIS_SERVER") or "redis-server")
    return found and os.path.abspath(found)


class RedisProcess:
    """Subclasses say how to launch the server in its folder, and how to tell that it is ready."""

    def __init__(self, folder, port, arguments):
        self.folder = folder
        self.port = port
        self._arguments = [str(each) for each in arguments]
        self._process = None

    @property
    def pid(self):
        return self._process.pid

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        if not (program := redis_program()):
            raise FileNotFoundError("no Redis server found: install one or set LAB_REDIS_SERVER")
        # Sentinel needs a file to rewrite. What it wrote last time would clash with the arguments.
        (self.folder / "redis.conf").write_text("")
        argv = [program, "redis.conf", "--port", str(self.port), *DEFAULTS, *self._arguments]
        with open(self.folder / "log", "a") as log:
            self._process = self._launch(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(lambda: not self.running or self._is_ready(), f"Redis on port {self.port}")
        if not self.running:
            raise RuntimeError(f"Redis did not start:\n{self.log()}")
        return self

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)
        wait_for(lambda: "\nState:\tT" in Path(f"/proc/{self.pid}/status").read_text(), "Redis to stop")

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self, empty=True):
        """Crash, if still running, and come back on the same port: empty, or with what was last saved."""
        self.kill()
        if empty:
            for saved in [*self.folder.rglob("*.rdb"), *self.folder.rglob("*.aof*")]:
                saved.unlink(missing_ok=True)
        self.start()


class HostRedis(RedisProcess):
    """A server or sentinel that the other hosts of the lab can reach."""

    def __init__(self, host, port, arguments, env=None):
        self._host, self._env = host, env
        self._folder_on_host = f"/run/redis-{port}"
        super().__init__(host.path(self._folder_on_host), port, ["--protected-mode", "no", *arguments])
        self.folder.mkdir(exist_ok=True)

    def _launch(self, argv, **options):
        return self._host.spawn(argv, env=self._env, cwd=self._folder_on_host, **options)

    def _is_ready(self):
        # A PING would need to know about passwords and TLS.
        return f"pid={self._pid_on_host()}," in self._host.run(["ss", "-Hltnp", f"sport = {self.port}"]).stdout

    def _pid_on_host(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return status.partition("NSpid:")[2].splitlines()[0].split()[-1]
