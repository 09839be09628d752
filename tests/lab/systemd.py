"""A host with the real systemd as its first process, which can be rebooted.

It is made of two layers. The outer one is an idle host like any other, which keeps the disk and the network. Each boot
runs systemd inside that, in new namespaces for processes and mounts.
"""

import os
import signal
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

from lab.host import Host
from lab.waiting import wait_for

REBOOT_SIGNAL = signal.SIGRTMIN + 5  # What `systemctl reboot` asks for.
# A process that ignores TERM has 90 s when its unit stops, and as long again at the end.
LONGEST_SHUTDOWN = 200

# The stock units would set the kernel's parameters and clock, and start whichever servers the machine has.
REMOVE_STOCK_UNITS = """
rm -rf /etc/systemd/system/* /lib/systemd/system/*.wants /etc/rc?.d/* /usr/sbin/policy-rc.d
find /lib/systemd/system-generators -mindepth 1 ! -name systemd-sysv-generator -delete
"""
FILES = {
    "/etc/systemd/system.conf.d/lab.conf": "[Manager]\nLogTarget=syslog\nDefaultStandardOutput=null\n",
    # /shared and the checkout stay mounted through a shutdown, as the root does.
    "/etc/systemd/system/mount.d/lab.conf": "[Unit]\nDefaultDependencies=no\n",
    "/etc/systemd/system/cron.service.d/lab.conf": "[Service]\nEnvironmentFile=/etc/lab-clock\n",
    # Like journald, whose place it takes, this starts first and lasts until the final TERM.
    "/etc/systemd/system/lab-syslog.service": """\
[Unit]
DefaultDependencies=no
Before=sysinit.target

[Service]
ExecStart=busybox syslogd -n -O /var/log/syslog
ExecStartPost=sh -c 'until [ -S /dev/log ]; do sleep 0.01; done'

[Install]
WantedBy=sysinit.target
""",
}

# The kernel is the machine's, so systemd may not write its parameters, and lacks the capabilities that reach it.
BOOT = """
rm -f /dev/log
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir -m 1777 /run/lock
cat /proc/sys/kernel/random/uuid >/run/boot_id
mount --bind -o ro /proc/sys /proc/sys
mount --bind -o ro /run/boot_id /proc/sys/kernel/random/boot_id
echo mounted
read -r go
exec unshare --cgroup sh -ec '
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  exec setpriv --bounding-set=-sys_boot,-sys_module,-sys_rawio,-sys_time,-syslog,-wake_alarm \
    env -i container=other /lib/systemd/systemd --unit=multi-user.target </dev/null >/dev/null 2>&1'
"""


def own_cgroup():
    """The folder of this process's cgroup, in version 2's hierarchy."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [folder for _, folder, kind, *_ in mounts if kind == "cgroup2"]
    if not roots:
        raise RuntimeError("a host with systemd needs cgroup2, which this machine has not mounted")
    [line] = [line for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    return Path(roots[0], line.removeprefix("0::/"))


class SystemdHost(Host):
    """Made by Lab.add_host(system="systemd"). Cron is enabled, so it runs from the start.

    systemd is on the real clock, whichever cron has. The time since boot is the machine's, and a reboot keeps /tmp.
    """

    _systemd = None  # The process that waits for this boot's systemd.
    _cgroup = None

    def start_init(self):
        self.run(["sh", "-ec", REMOVE_STOCK_UNITS])
        for path, text in FILES.items():
            self.write(path, text)
        self.write("/etc/machine-id", f"{uuid.uuid4().hex}\n")
        self.run("update-rc.d cron defaults && systemctl --root=/ enable cron lab-syslog")
        self._boot()

    def start_sshd(self):
        self.run("systemctl enable --now ssh")

    def reboot(self):
        """Shut down in order, and boot again with the same disk and address.

        systemd stops its units, sends TERM to every process that is left, waits for them, and kills the rest. That
        includes what spawn() started. Only enabled units come back.
        """
        os.kill(self.pid, REBOOT_SIGNAL)
        wait_for(self._has_shut_down, f"{self.name} to shut down", LONGEST_SHUTDOWN)
        self.pid = self.first_pid
        self._remove_cgroup()
        self._boot()

    def destroy(self):
        super().destroy()
        self._remove_cgroup()

    def stop_cron(self):
        self.run("systemctl stop cron")
        super().stop_cron()  # Busybox's has no unit.

    def _start_cron_service(self):
        self.run("systemctl reset-failed; systemctl start cron")  # Or the sixth start in 10 s would be refused.

    def _boot(self):
        argv = ["unshare", "--ipc", "--pid", "--fork", "--mount-proc", "sh", "-ec", BOOT]
        self._systemd = self.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        with self._systemd.stdin as orders, self._systemd.stdout as output:
            if (said := output.readline()) != b"mounted\n":
                raise RuntimeError(f"{self.name} did not boot: {said.decode()}")
            self.pid = int(Path(f"/proc/{self._systemd.pid}/task/{self._systemd.pid}/children").read_text())
            self._cgroup = self._lab.make_cgroup(self.name)
            (self._cgroup / "cgroup.procs").write_text(str(self.pid))
            if self.clock_env:
                self._clock.install(self, self._skew)  # It is kept in /dev/shm.
            orders.write(b"go\n")
        wait_for(self.path("/run/systemd/private").exists, f"systemd on {self.name}")
        self.run("systemctl is-system-running --wait", check=False)  # A unit that fails is the test's business.
        self.run("systemctl is-active multi-user.target lab-syslog")

    def _has_shut_down(self):
        if self._systemd.poll() is not None:
            return True
        # systemd waits for every process to be gone. It hears only of its own children, and these are ours to reap.
        for process in self._children:
            process.poll()
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGCHLD)
        return False

    def _remove_cgroup(self):
        if self._cgroup:
            for folder, _, _ in os.walk(self._cgroup, topdown=False):
                os.rmdir(folder)
            self._cgroup = None
