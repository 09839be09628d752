"""One host of a lab: its commands, files, cron and network faults."""

import os
import quopri
import shutil
import signal
import subprocess
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from zoneinfo import ZoneInfo

from lab.namespaces import PATH, popen_inside, pull_plug
from lab.redis_process import HostRedis
from lab.waiting import wait_for

TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}
CRON_PID_FILE = "/run/crond.pid"
MAX_SYMLINKS = 40
BLOCK_RULES = """
table ip lab {{
    chain in {{ type filter hook input priority 0; ip saddr {address} drop; }}
    chain out {{ type filter hook output priority 0; ip daddr {address} drop; }}
}}
"""


class CommandFailed(subprocess.CalledProcessError):
    def __str__(self):
        return f"{super().__str__()}\nstdout: {self.stdout}\nstderr: {self.stderr}"


class Host:
    """Made by Lab.add_host."""

    def __init__(self, lab, name, address, timezone, system, pid, unshare):
        self.name = name
        self.address = address
        self.timezone = timezone
        self.system = system
        self.pid = pid
        self.first_pid = pid  # It keeps the disk and the network, and stays when a reboot changes pid.
        self.alive = True
        self.clock_env = {}
        self._lab = lab
        self._unshare = unshare
        self._children = []
        self._clock, self._skew = lab.clock(), 0

    def __repr__(self):
        return f"<Host {self.name}>"

    # Starting

    def start_init(self):
        wait_for(self.path("/dev/log").exists, f"syslogd on {self.name}")

    def start_sshd(self):
        self.run("mkdir /run/sshd && /usr/sbin/sshd")

    # Commands

    def spawn(self, cmd, user="root", env=None, cwd=None, **popen_options):
        """Start a shell line or an argv list, in a session of its own. The Popen is the command itself."""
        uid, gid, home, shell = self._account(user)
        variables = {"HOME": home, "USER": user, "LOGNAME": user, "SHELL": shell, "PATH": PATH, **(env or {})}
        argv = [
            *("nsenter", f"--target={self.pid}", "--mount", "--uts", "--ipc", "--net"),
            *("setpriv", f"--reuid={uid}", f"--regid={gid}", "--init-groups"),
            *("env", "-i", "--default-signal", f"--chdir={cwd or (home if self.path(home).is_dir() else '/')}"),
            *(f"{name}={value}" for name, value in variables.items()),
            *(["/bin/sh", "-c", cmd] if isinstance(cmd, str) else cmd),
        ]
        process = popen_inside(self.pid, argv, **{"stdin": subprocess.DEVNULL, "umask": 0o022, **popen_options})
        self._children.append(process)
        return process

    def run(self, cmd, user="root", input=None, env=None, check=True, timeout=60, cwd=None):  # noqa: A002
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.spawn(cmd, user, env, cwd, **pipes) as process:
            try:
                output = process.communicate(input.encode(**TEXT) if isinstance(input, str) else input, timeout)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        with suppress(ValueError):
            self._children.remove(process)
        # Decoded here, as Popen's text mode would turn CR into LF.
        stdout, stderr = (each.decode(**TEXT) for each in output)
        if check and process.returncode:
            raise CommandFailed(process.returncode, cmd, stdout, stderr)
        return subprocess.CompletedProcess(cmd, process.returncode, stdout, stderr)

    def _account(self, user):
        for line in self.read("/etc/passwd").splitlines():
            if line.startswith(f"{user}:"):
                _, _, uid, gid, _, home, shell = line.split(":")
                return int(uid), int(gid), home, shell
        raise LookupError(f"{self.name} has no user {user}")

    # Files

    def path(self, path, follow=True):
        """Where the host's path is from outside. With follow=False, a final symlink is left as it is.

        Symlinks are resolved here because the kernel would follow an absolute one out to the real machine.
        For the same reason, never call resolve() on the result.
        """
        if not self.alive:
            raise RuntimeError(f"{self.name} was destroyed")
        root = Path(f"/proc/{self.pid}/root")
        found, remaining, links = root, list(PurePosixPath(path).parts), 0
        while remaining:
            part = remaining.pop(0)
            if part.startswith("/"):
                found = root
            elif part == "..":
                found = root if found == root else found.parent
            elif (remaining or follow) and (found / part).is_symlink():
                if (links := links + 1) > MAX_SYMLINKS:
                    raise OSError(f"symlink loop at {path} on {self.name}")
                remaining[:0] = (found / part).readlink().parts
            else:
                found /= part
        return found

    def read(self, path):
        try:
            return self.path(path).read_bytes().decode(**TEXT)
        except FileNotFoundError:
            return ""

    def write(self, path, content, mode=0o644, owner="root"):
        """Replace the file in one step, so that cron never sees half of it."""
        target = self.path(path)
        for folder in reversed(target.parents):
            if not folder.exists():
                folder.mkdir()
                folder.chmod(0o755)
        draft = target.with_name(f".{target.name}.lab")
        draft.write_bytes(content.encode(**TEXT) if isinstance(content, str) else content)
        os.chown(draft, *self._account(owner)[:2])
        draft.chmod(mode)
        draft.replace(target)

    def syslog(self):
        return self.read("/var/log/syslog")

    def mail(self):
        """All that cron has mailed, as its reader would see it."""
        sent = self.read("/var/log/mail")
        if "Content-Transfer-Encoding: quoted-printable" in sent:
            return quopri.decodestring(sent.encode(**TEXT)).decode(**TEXT)
        return sent

    # Cron

    def set_clock(self, speed=1, skew=0, start_at=None):
        """Choose the clock of cron and its jobs, however cron is next started.

        start_at is an epoch, a datetime or ISO text; without a zone, it is in the host's.
        """
        if isinstance(start_at, str):
            start_at = datetime.fromisoformat(start_at)
        if isinstance(start_at, datetime):
            start_at = start_at.replace(tzinfo=start_at.tzinfo or ZoneInfo(self.timezone)).timestamp()
        self._clock, self._skew = self._lab.clock(speed, start_at), skew
        is_real = (speed, skew, start_at) == (1, 0, None)
        self.clock_env = {} if is_real else self._clock.install(self, skew)
        self.write("/etc/lab-clock", "".join(f'{name}="{value}"\n' for name, value in self.clock_env.items()))

    def now(self):
        """The epoch by cron's clock."""
        return self._clock.now() + self._skew

    def start_cron(self, speed=1, skew=0, start_at=None, busybox=False):
        """Start cron, or start it afresh on another clock."""
        if busybox and (speed, skew, start_at) != (1, 0, None):
            raise ValueError("busybox is linked statically, so its clock cannot be faked")
        if not busybox and not self.system.cron_service:
            raise ValueError(f"{self.name} has no cron daemon to start")
        self.stop_cron()
        self.set_clock(speed, skew, start_at)
        greeting = "crond (busybox" if busybox else self.system.cron_greeting
        earlier = self.syslog().count(greeting)
        daemon = f"start-stop-daemon --start --background --make-pidfile --pidfile {CRON_PID_FILE} --startas"
        if busybox:
            self.run(f"{daemon} /bin/busybox -- crond -f -S")
        else:
            self._start_cron_service()
        wait_for(lambda: self.syslog().count(greeting) > earlier, f"cron on {self.name}")

    def _start_cron_service(self):
        self.run(f"/etc/init.d/{self.system.cron_service} start")

    def stop_cron(self):
        """Stop the daemon. Running jobs carry on."""
        if pid := self.read(CRON_PID_FILE).strip():
            self.run(f"kill {pid}; rm {CRON_PID_FILE}", check=False)
            wait_for(lambda: not self.path(f"/proc/{pid}").exists(), f"cron on {self.name} to stop")

    def use_busybox_crontab(self):
        self.write("/usr/bin/crontab", Path(shutil.which("busybox")).read_bytes(), mode=0o4755)

    # Servers and faults

    def start_redis(self, *config_arguments, port=6379, sentinel=False, env=None):
        return HostRedis(self, port, [*config_arguments, *(["--sentinel"] if sentinel else [])], env).start()

    def block(self, other):
        """Drop all packets to and from another host or an address."""
        self.run(["nft", "-f", "-"], input=BLOCK_RULES.format(address=getattr(other, "address", other)))

    def unblock(self):
        self.run(["nft", "add table ip lab; delete table ip lab"])

    def destroy(self):
        if not self.alive:
            return
        self.alive = False
        self._lab.forget(self)
        if self._unshare.poll() is None:
            pull_plug(self.first_pid)
        # The kernel keeps a PID namespace until its processes are reaped, and these are ours to reap.
        for process in [*self._children, self._unshare]:
            process.wait()
