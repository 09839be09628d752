"""A lab: hosts on a private bridge, which all end with the process that made them."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

from lab import ssh
from lab.clock import Clock
from lab.host import Host
from lab.namespaces import configure_network, popen_inside
from lab.shown import host_python, shown_paths
from lab.systemd import SystemdHost, own_cgroup
from lab.systems import system_named

# The inner shell owns the bridge and the PID namespace around all hosts. It ends when its stdin closes, which
# happens however we die, and the kernel then kills the hosts. Their cgroups, if they have any, are then empty.
SWITCH = """
unshare --net --pid --fork --kill-child sh -c 'read -r pid rest </proc/self/stat; echo "$pid"; read -r rest'
[ ! -e "$1/cgroup" ] || find "$(readlink "$1/cgroup")" -depth -type d -delete
rm -rf "$1"
"""


class Lab:
    def __init__(self):
        if os.geteuid() != 0:
            raise PermissionError("lab hosts need root")
        self.hosts = {}
        self._addresses = {}
        self._clocks = {}
        self._links = count()
        # Not under TMPDIR, as the paths of ssh's control sockets must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp")).resolve()
        self._switch = subprocess.Popen(
            ["sh", "-c", SWITCH, "lab", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._switch_pid = int(self._switch.stdout.readline() or 0)
        if not self._switch_pid:
            raise RuntimeError("cannot make namespaces on this machine")
        configure_network(self._switch_pid, "link add switch up type bridge")
        (self.folder / "stage").mkdir()
        self.shared = self.folder / "shared"
        self.shared.mkdir()
        # The default entries let any user append to a log that another one created.
        subprocess.run(["setfacl", "-m", "u::rwx,g::rwx,o::rwx,d:u::rwx,d:g::rwx,d:o::rwx", self.shared], check=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        for host in list(self.hosts.values()):
            host.destroy()
        self._switch.stdin.close()
        self._switch.stdout.close()
        self._switch.wait()

    def add_host(self, name, users=(), timezone="UTC", sshd=False, hide=(), system=None):
        """Boot a host. A name that was used before gets its old address, and a fresh disk.

        It has the machine's own packages, unless system names one of lab.systems.
        """
        if name in self.hosts:
            raise ValueError(f"the lab already has a host named {name}")
        system = system_named(system)
        hide = [str(each) for each in hide]
        pid, unshare = self._boot(system, name=name, users=list(users), timezone=timezone, hide=hide)
        is_new = name not in self._addresses
        address = self._addresses.setdefault(name, f"192.0.2.{len(self._addresses) + 1}")
        kind = SystemdHost if system.has_systemd else Host
        host = self.hosts[name] = kind(self, name, address, timezone, system, pid, unshare)
        self._plug_in(host)
        for peer in self.hosts.values():
            if peer is host or is_new:
                self._introduce(peer, self._addresses if peer is host else [name])
        host.start_init()
        if sshd:
            ssh.start_sshd(self.folder, host)
        return host

    def forget(self, host):
        del self.hosts[host.name]
        ssh.doorway(self.folder, host.name).unlink(missing_ok=True)

    def make_cgroup(self, name):
        """Make a cgroup for a host, below this process's own. It ends with the lab at the latest."""
        link = self.folder / "cgroup"
        if not link.is_symlink():
            link.symlink_to(own_cgroup() / self.folder.name)
        cgroup = link.readlink() / name
        cgroup.mkdir(parents=True)
        return cgroup

    def clock(self, speed=1, start_at=None):
        """The one clock of all hosts that ask for this speed and start. It runs from the first request."""
        return self._clocks.setdefault((speed, start_at), Clock(speed, start_at))

    def inventory(self, path, groups=None, variables=None):
        """Write an Ansible inventory of the hosts with sshd. groups maps a name to hosts or their names."""
        variables = {"lab_shared": str(self.shared), **(variables or {})}
        ssh.write_inventory(self.folder, Path(path), self.hosts.values(), groups or {}, variables)
        return path

    def _boot(self, system, **settings):
        settings.update(system_root=system.root(), replacement=system.replacement, cron_service=system.cron_service)
        python = None if system.is_debian_13 else host_python()
        settings.update(shown=shown_paths(), python=python, shared=str(self.shared))
        settings.update(stage=str(self.folder / "stage"), systemd=system.has_systemd)
        argv = ["unshare", "--mount", "--uts", "--ipc", "--net", "--pid", "--fork", "--kill-child"]
        argv += [sys.executable, "-IS", Path(__file__).with_name("boot.py"), json.dumps(settings)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        unshare = popen_inside(self._switch_pid, argv, text=True, **streams)
        with unshare.stdout as output:
            report = ""
            for line in output:
                if line.strip().isdigit():
                    return int(line), unshare
                report += line
        unshare.wait()
        raise RuntimeError(f"{settings['name']} did not boot:\n{report}")

    def _plug_in(self, host):
        # A host that comes back keeps its MAC address, so its peers' ARP caches stay right.
        mac = "02:00:" + ":".join(f"{int(octet):02x}" for octet in host.address.split("."))
        link = f"port{next(self._links)}"
        configure_network(
            self._switch_pid,
            f"link add {link} type veth peer name eth0 address {mac} netns {host.pid}",
            f"link set {link} master switch up",
        )
        configure_network(host.pid, "link set lo up", f"address add {host.address}/24 dev eth0", "link set eth0 up")

    def _introduce(self, host, names):
        with host.path("/etc/hosts").open("a") as hosts_file:
            hosts_file.writelines(f"{self._addresses[name]} {name}\n" for name in names)
