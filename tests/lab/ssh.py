"""How Ansible reaches the hosts."""

import subprocess

import yaml

from lab.waiting import wait_for

SSHD_CONFIG = """\
HostKey /etc/ssh/lab_key
AuthorizedKeysFile /etc/ssh/lab_key.pub
PasswordAuthentication no
KbdInteractiveAuthentication no
# The default key exchange costs ten times the CPU, which shows with many hosts.
KexAlgorithms curve25519-sha256
Subsystem sftp internal-sftp
"""


def doorway(folder, name):
    """A link to the host's network namespace. It keeps an inventory valid when the host comes back."""
    return folder / f"{name}.net"


def start_sshd(folder, host):
    key = folder / "key"
    if not key.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", key], check=True)
    host.write("/etc/ssh/lab_key", key.read_text(), mode=0o600)
    host.write("/etc/ssh/lab_key.pub", key.with_suffix(".pub").read_text())
    host.write("/etc/ssh/sshd_config", SSHD_CONFIG)
    host.start_sshd()
    wait_for(host.path("/run/sshd.pid").exists, f"sshd on {host.name}")
    doorway(folder, host.name).symlink_to(f"/proc/{host.first_pid}/ns/net")


def write_inventory(folder, path, hosts, groups, variables):
    entries = {
        host.name: {**_connection(folder, host.name), "lab_address": host.address}
        for host in hosts
        if doorway(folder, host.name).is_symlink()
    }
    children = {}
    for group, members in groups.items():
        names = [getattr(member, "name", member) for member in members]
        children[group] = {"hosts": {name: {} for name in names if name in entries}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump({"all": {"hosts": entries, "children": children, "vars": variables}}))


def _connection(folder, name):
    # Set on each host: as variables of `all`, these would apply to localhost too.
    options = [
        f"ProxyCommand='nsenter --net={doorway(folder, name)} busybox nc 127.0.0.1 22'",
        "ControlMaster=auto",
        "ControlPersist=300",
        f"ControlPath={folder}/%C",
        "IdentitiesOnly=yes",
        "StrictHostKeyChecking=no",
        "UserKnownHostsFile=/dev/null",
        "LogLevel=ERROR",
    ]
    return {
        "ansible_user": "root",
        "ansible_ssh_private_key_file": str(folder / "key"),
        "ansible_ssh_args": "-F /dev/null " + " ".join(f"-o {option}" for option in options),
        "ansible_pipelining": True,
        "ansible_python_interpreter": "/usr/bin/python3",
    }
