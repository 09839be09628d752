"""Reads the host's processes from /proc."""

from __future__ import annotations

import os

from ..base import read_file

CHILDREN = "children"  # Each thread has this file, if the kernel was built with CONFIG_PROC_CHILDREN.


class Process:
    def __init__(self, pid: int) -> None:
        head, tail = read_file(f"/proc/{pid}/stat").rsplit(b") ", 1)
        fields = tail.split()  # From the third field of proc(5) on.
        state = fields[0]
        threads = int(fields[17])
        self.pid = pid
        self.name = os.fsdecode(head.split(b"(", 1)[1])
        # A process whose first thread has ended shows as a zombie while its other threads work on.
        self.ended = state in b"ZX" and threads <= 1
        self.parent = int(fields[1])
        self.group = int(fields[2])
        self.started = int(fields[19]) / os.sysconf("SC_CLK_TCK")
        self.argv_memory = int(fields[45]), int(fields[46])

    def age(self) -> float:
        return max(float(read_file("/proc/uptime").split()[0]) - self.started, 0)

    def is_in_container(self) -> bool:
        """Whether it belongs to a container on this host. Its cron and its guards are not the host's."""
        try:
            if _pid_namespaces(self.pid) > _pid_namespaces(os.getpid()):
                return True
            # One that shares the host's pids still has files of its own. Only its user and root can see that.
            return not os.path.samefile(f"/proc/{self.pid}/root/etc", "/etc")
        except OSError:
            return False

    def argv(self) -> list[str]:
        try:
            return os.fsdecode(read_file(f"/proc/{self.pid}/cmdline")).rstrip("\0").split("\0")
        except OSError:
            return []


def _pid_namespaces(pid: int) -> int:
    """In how many it has a pid, from that of /proc down."""
    pids = read_file(f"/proc/{pid}/status").partition(b"\nNSpid:")[2].partition(b"\n")[0]
    return len(pids.split())


def all_pids() -> list[int]:
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


def load(pids: list[int]) -> list[Process]:
    """Those of `pids` that still exist, oldest first."""
    found = []
    for pid in pids:
        try:
            found.append(Process(pid))
        except (OSError, ValueError):
            continue
    return sorted(found, key=lambda process: (process.started, process.pid))


def descendants(ancestor: int | None = None) -> list[Process]:
    """The live processes below that one, or else this one, parents first."""
    children: dict[int, list[Process]] = {}
    for process in load(all_pids()):
        children.setdefault(process.parent, []).append(process)
    found = children.pop(ancestor or os.getpid(), [])
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return [process for process in found if not process.ended]


def descendants_quickly() -> list[Process]:
    """The live processes below this one, in a time that does not grow with the host's other processes.

    The kernel's lists can leave one out while others are ending, so an empty answer proves nothing.
    """
    if not os.path.exists(f"/proc/thread-self/{CHILDREN}"):
        return descendants()
    pids = _children_of(os.getpid())
    for pid in pids:
        pids.extend(_children_of(pid))
    return [process for process in load(pids) if not process.ended]


def _children_of(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    children: list[int] = []
    for thread in threads:
        try:
            children.extend(map(int, read_file(f"/proc/{pid}/task/{thread}/{CHILDREN}").split()))
        except OSError:
            continue
    return children


def send(pid: int, number: int) -> bool:
    """Signal a process, or a group if `pid` is negative. False if there is no such thing."""
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return True
