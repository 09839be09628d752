"""Finds out who holds a solo port."""

from __future__ import annotations

import os
import sys

from ..._core.flags import job_of, split_flags
from ..._core.job import SOLO, Job
from ..._core.record import TYPE_CHECKING, Record
from ..._core.text import duration, printable
from ..base import socket
from ..process import processes
from ..process.kernel import hidden_arguments
from ..process.processes import Process
from .port import GROUP_ADDRESS, GROUP_LOCK_FD, LOCK_FD, address_of

if TYPE_CHECKING:
    from collections.abc import Callable

LISTENING = "0A"
LONGEST_COMMAND = 300
# The first 12 bytes of such an address.
_ANY_IPV6 = bytes(12)
_IPV4_INSIDE_IPV6 = bytes(10) + b"\xff\xff"


class RunningGuard(Record):
    job: Job
    command: list[str]


class Holder:
    """The processes that keep a port busy, oldest first. There are none if we may not see them."""

    def __init__(self, members: list[Process], is_solo: bool, is_foreign: bool = False) -> None:
        self.members = members
        self.is_solo = is_solo
        self.is_foreign = is_foreign  # Its socket is none that this user's solo would make, whoever has it.
        self._guard = _guard_of(members[0]) if is_solo else None

    def is_stranger_to(self, job: Job) -> bool:
        if not job.name:
            return False  # As under the original, a busy port is a busy job.
        if job.is_hand_written:
            return not self.is_run_of_hand_written(job.name)
        return not self.is_run_of(job.name)

    def is_run_of(self, name: str) -> bool:
        """With no name, any run of solo counts."""
        # With no guard left to ask, it is what some run left behind: on this port, that job's.
        return self.is_solo and (not name or self._guard is None or self._guard.job.name == name)

    def is_run_of_hand_written(self, name: str) -> bool:
        """For a line that had its own solo. Its runs had no name before adoption, and such lines may share a port."""
        if self.is_solo:
            return self._guard is None or self._guard.job.is_hand_written or self._guard.job.name == name
        # The original solo does not listen, so it cannot be seen.
        return not self.members and not self.is_foreign

    def command(self) -> str:
        from ..._core.secrets import redacted_command  # A quiet skip does not need `re`, and solo must start quickly.

        argv = self._guard.command if self._guard else self.members[-1].argv()
        return printable(redacted_command(argv))[:LONGEST_COMMAND]

    def describe(self) -> str:
        if not self.members and self.is_foreign:
            return "a listening process that cannot be seen from here (as root, `ss -ltnp` names it)"
        if not self.members:
            return "a process that cannot be seen from here (the original solo, or an outgoing connection)"
        first = self.members[0]
        return f"pid {first.pid} on {os.uname().nodename}, running for {duration(first.age())}: {self.command()}"


class Listener(Record):
    address: str
    port: int
    uid: int
    name_in_proc: str


def _read_listeners() -> list[Listener]:
    found = []
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        if not os.path.exists(table):
            continue
        with open(table) as rows:
            next(rows)
            for row in rows:
                fields = row.split()
                if fields[3] != LISTENING:
                    break  # Listeners come first, and a busy server has very many other rows.
                address, port = fields[1].split(":")
                name = f"socket:[{fields[9]}]"
                found.append(
                    Listener(address=_dotted(address), port=int(port, 16), uid=int(fields[7]), name_in_proc=name)
                )
    return found


class Holders:
    """One look at the host, to answer for any number of ports."""

    def __init__(self) -> None:
        self.listeners: dict[int, list[tuple[str, str]]] = {}  # By port: each address, with its socket's name.
        self._like_solos: set[str] = set()
        for listener in _read_listeners():
            self.listeners.setdefault(listener.port, []).append((listener.address, listener.name_in_proc))
            if listener.address == address_of(listener.uid):
                self._like_solos.add(listener.name_in_proc)
        self._by_lock_fd = _owners(lambda pid: [str(LOCK_FD)])
        self._by_any_fd: dict[str, list[int]] | None = None

    def of(self, address: str, port: int) -> Holder:
        sockets = [name for bound, name in self.listeners.get(port, ()) if bound in (address, "0.0.0.0")]
        if not sockets:
            return Holder([], is_solo=False)
        members = processes.load(self._by_lock_fd.get(sockets[0], []))
        if members:
            return Holder(members, is_solo=True)
        if self._by_any_fd is None:
            self._by_any_fd = _owners(lambda pid: os.listdir(f"/proc/{pid}/fd"))
        members = processes.load(self._by_any_fd.get(sockets[0], []))[:1]
        return Holder(members, is_solo=False, is_foreign=sockets[0] not in self._like_solos)

    def describe_group_holder(self, job: Job) -> str:
        """Another user's descriptors cannot be seen, but the socket shows whose it is."""
        for listener in _read_listeners():
            if (listener.address, listener.port) != (GROUP_ADDRESS, job.group_port):
                continue
            members = processes.load(_owners(lambda pid: [str(GROUP_LOCK_FD)]).get(listener.name_in_proc, []))
            guard = _guard_of(members[0]) if members else None
            if guard:
                return f"job '{printable(guard.job.name)}', {Holder(members, is_solo=True).describe()}"
            if listener.uid != os.geteuid():
                return f"a job of the user with uid {listener.uid} (as root, `cronctl list` names it)"
        return self.of(GROUP_ADDRESS, job.group_port).describe()


def _owners(fds_of: Callable[[int], list[str]]) -> dict[str, list[int]]:
    owners: dict[str, list[int]] = {}
    for pid in processes.all_pids():
        try:
            for fd in fds_of(pid):
                owners.setdefault(os.readlink(f"/proc/{pid}/fd/{fd}"), []).append(pid)
        except OSError:
            continue
    return owners


def _dotted(hexadecimal: str) -> str:
    """An address from /proc/net as IPv4, so far as it stands in an IPv4 socket's way."""
    words = [int(hexadecimal[start : start + 8], 16) for start in range(0, len(hexadecimal), 8)]
    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
    is_ipv4 = packed[:-4] in (b"", _ANY_IPV6, _IPV4_INSIDE_IPV6)
    return socket.inet_ntoa(packed[-4:]) if is_ipv4 else ""


def _guard_of(process: Process) -> RunningGuard | None:
    argv = hidden_arguments(process)
    if argv[1:2] != ["-IS"]:  # The launcher's #! line puts this after the interpreter.
        return None
    flags, command = split_flags(argv[3:])
    return RunningGuard(job=job_of(SOLO, flags)[0], command=command)
