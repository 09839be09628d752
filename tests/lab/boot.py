"""A host's first process: builds the root file system, prints its PID, then reaps orphans.

It runs as a script in fresh namespaces, with its settings as JSON in the only argument.
Everything must be imported at the top, as Python's library may be out of reach once the root has changed.
"""

import ctypes
import glob
import grp
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

MS_RDONLY, MS_REMOUNT, MS_BIND, MNT_DETACH = 1, 32, 4096, 2
MACHINE = "/.machine"  # the real root, until the host is ready
CRONTAB_SPOOL = "/var/spool/cron/crontabs"
EMPTY_FOLDERS = {
    "/etc/cron.d": 0o755,
    "/etc/sudoers.d": 0o755,
    "/home": 0o755,
    "/root": 0o700,
    "/run": 0o755,
    "/tmp": 0o1777,
    "/usr/local/bin": 0o755,
    "/usr/local/lib": 0o755,
    "/usr/local/sbin": 0o755,
    "/var/log": 0o755,
    "/var/spool/cron": 0o755,
    "/var/tmp": 0o1777,
}
DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
ALWAYS_HIDDEN = ["/etc/cronlock.conf", "/etc/cron.allow"]
SENDMAIL = """#!/bin/sh
# One write for each message, so that simultaneous jobs do not interleave.
{ cat; echo; } | dd bs=16M iflag=fullblock status=none >>/var/log/mail
"""

libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if getattr(libc, function)(*(os.fsencode(each) if isinstance(each, str) else each for each in arguments)):
        raise OSError(ctypes.get_errno(), f"{function}{arguments}: {os.strerror(ctypes.get_errno())}")


def mount(source, target, kind=None, flags=0, options=None):
    call("mount", source, target, kind, ctypes.c_ulong(flags), options)


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def write(path, text, mode=0o644):
    remove(path)
    Path(path).write_text(text)
    os.chmod(path, mode)


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def link(path, target):
    remove(path)
    os.symlink(target, path)


def enter_overlay(system_root, stage):
    """Make the root a copy-on-write view of system_root, with all changes kept in memory."""
    mount("tmpfs", stage, "tmpfs")
    for name in ("upper", "work", "root"):
        os.mkdir(f"{stage}/{name}")
    for folder, mode in EMPTY_FOLDERS.items():
        upper = f"{stage}/upper{folder}"
        os.makedirs(upper)
        os.chmod(upper, mode)
        os.setxattr(upper, "trusted.overlay.opaque", b"y")
    root = f"{stage}/root"
    mount("overlay", root, "overlay", options=f"lowerdir={system_root},upperdir={stage}/upper,workdir={stage}/work")
    os.mkdir(root + MACHINE)
    call("pivot_root", root, root + MACHINE)
    os.chdir("/")


def mount_kernel_folders():
    mount("proc", "/proc", "proc")
    mount("sysfs", "/sys", "sysfs", MS_RDONLY)
    mount("tmpfs", "/dev", "tmpfs", options="mode=755")
    for name, numbers in DEVICES.items():
        os.mknod(f"/dev/{name}", stat.S_IFCHR, os.makedev(*numbers))
        os.chmod(f"/dev/{name}", 0o666)
    for folder in ("/dev/pts", "/dev/shm", "/run/lock"):
        os.mkdir(folder)
        os.chmod(folder, 0o1777)
    mount("devpts", "/dev/pts", "devpts", options="newinstance,ptmxmode=666,mode=620,gid=5")
    link("/dev/ptmx", "pts/ptmx")
    link("/dev/fd", "/proc/self/fd")
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        link(f"/dev/{name}", f"/proc/self/fd/{number}")


def show(path, real_path):
    """Put one of the machine's folders or files at path: read-only, and within every user's reach."""
    source, target = Path(MACHINE + real_path), Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    for parent in target.parents:
        if parent.stat().st_mode & 0o005 != 0o005:
            parent.chmod(parent.stat().st_mode | 0o055)
    if source.is_dir():
        target.mkdir(exist_ok=True)
    elif not target.exists():
        target.touch()
    if source.is_dir() and source.stat().st_mode & 0o005 != 0o005:
        # An overlay takes its top layer's mode, which opens a private folder without changing it.
        os.makedirs("/run/open", exist_ok=True)
        mount("overlay", str(target), "overlay", MS_RDONLY, f"lowerdir=/run/open:{source}")
    else:
        mount(str(source), str(target), flags=MS_BIND)
        mount(None, str(target), flags=MS_BIND | MS_REMOUNT | MS_RDONLY)


def add_users(users):
    known = [line.split(":")[0] for line in Path("/etc/passwd").read_text().splitlines()]
    new = [user for user in users if user not in known]
    # useradd would take longer than the rest of the boot.
    for uid, user in enumerate(new, start=42000):
        append("/etc/passwd", f"{user}:x:{uid}:{uid}::/home/{user}:/bin/sh\n")
        append("/etc/group", f"{user}:x:{uid}:\n")
        os.mkdir(f"/home/{user}")
        os.chown(f"/home/{user}", uid, uid)
    Path("/etc/shadow").write_text("".join(f"{user}:*:::::::\n" for user in known + new))
    write("/etc/sudoers.d/lab", "".join(f"{user} ALL=(ALL:ALL) NOPASSWD: ALL\n" for user in users), 0o440)


def set_identity(name, timezone):
    socket.sethostname(name)
    write("/etc/hostname", f"{name}\n")
    write("/etc/hosts", "127.0.0.1 localhost\n")
    write("/etc/resolv.conf", "")
    write("/etc/environment", "")
    write("/etc/timezone", f"{timezone}\n")
    zone = f"/usr/share/zoneinfo/{timezone}"
    os.stat(zone)  # libc would silently treat an unknown zone as UTC
    link("/etc/localtime", zone)


def replace_cronie(package):
    """Install another of Debian 13's crons, without starting it. systemd-cron has to do without systemd."""
    [archive] = glob.glob(f"/var/cache/crons/{package}_*.deb")  # Path.glob imports late, from Python 3.15.
    write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
    subprocess.run(["dpkg", "--purge", "cronie"], check=True)
    subprocess.run(["dpkg", "--install", "--force-depends", "--force-unsafe-io", archive], check=True)
    remove("/usr/sbin/policy-rc.d")


def prepare_cron():
    os.makedirs(CRONTAB_SPOOL, exist_ok=True)
    os.chown(CRONTAB_SPOOL, 0, grp.getgrnam("crontab").gr_gid)
    os.chmod(CRONTAB_SPOOL, 0o1730)
    write("/etc/cron.deny", "")  # Without it, cronie lets only root use `crontab`.
    write("/etc/crontab", "SHELL=/bin/sh\n")
    write("/usr/sbin/sendmail", SENDMAIL, 0o755)
    write("/var/log/mail", "", 0o666)


def connect_clock(cron_service):
    # The daemon gets its clock from the init script. It hides LD_PRELOAD from jobs, so they get theirs from PAM.
    write("/etc/lab-clock", "")
    write(f"/etc/default/{cron_service}", "set -a\n. /etc/lab-clock\nset +a\n")
    append(f"/etc/pam.d/{cron_service}", "session required pam_env.so envfile=/etc/lab-clock\n")


def use_init_scripts():
    """Start syslogd, and make `service` and Ansible settle on the init scripts. Returns the program to be init."""
    os.spawnlp(os.P_WAIT, "busybox", "busybox", "syslogd", "-O", "/var/log/syslog")
    remove("/usr/bin/systemctl")
    remove("/bin/systemctl")
    link("/sbin/init", shutil.which("sleep"))  # Ansible guesses the service manager from that process's name
    return "/sbin/init"


def become_init(program, outside_pid):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps for us, even after exec
    print(outside_pid, flush=True)
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.execv(program, ["init", "infinity"])


def boot(name, users, timezone, hide, shown, python, shared, stage, system_root, replacement, cron_service, systemd):
    outside_pid = os.readlink("/proc/self")
    os.umask(0o022)
    enter_overlay(system_root, stage)
    mount_kernel_folders()
    set_identity(name, timezone)
    add_users(users)
    if replacement:
        replace_cronie(replacement)
    prepare_cron()
    if cron_service:
        connect_clock(cron_service)
    os.makedirs("/shared", exist_ok=True)
    mount(MACHINE + shared, "/shared", flags=MS_BIND)
    for path, real_path in shown:
        show(path, real_path)
    call("umount2", MACHINE, MNT_DETACH)
    os.rmdir(MACHINE)
    if python:
        link("/usr/bin/python3", python)
    for path in ALWAYS_HIDDEN + hide:
        remove(path)
    become_init(shutil.which("sleep") if systemd else use_init_scripts(), outside_pid)


if __name__ == "__main__":
    boot(**json.loads(sys.argv[1]))
