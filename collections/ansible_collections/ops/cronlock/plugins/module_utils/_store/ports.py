"""A loopback port as a lock: taking one, and finding out who has it."""

from __future__ import annotations

import errno
import os
import sys

from .._model.errors import GuardError
from .._model.holders import Holder
from .._model.job import SOLO, Job
from .._model.record import TYPE_CHECKING, Record
from .._model.text import printable
from . import processes
from .processes import Process, guard_of, holder_of, move_to
from .system import socket

if TYPE_CHECKING:
    from collections.abc import Callable


# High, so that scripts do not reuse it; fixed, so that it marks a process as a holder.
LOCK_FD = 247
GROUP_LOCK_FD = 248
# The same for all users. No user's own address ends in 2.
GROUP_ADDRESS = "127.0.0.2"

LISTENING = "0A"
_UNSEEN_LISTENER = "a listening process that cannot be seen from here (as root, `ss -ltnp` names it)"
_UNSEEN = "a process that cannot be seen from here (the original solo, or an outgoing connection)"
# The first 12 bytes of such an address.
_ANY_IPV6 = bytes(12)
_IPV4_INSIDE_IPV6 = bytes(10) + b"\xff\xff"


def address_of(uid: int) -> str:
    return f"127.{uid >> 8 & 255}.{uid & 255}.1"


def take_port(address: str, port: int, wanted_fd: int = LOCK_FD) -> int | None:
    """The lock's descriptor, or None if the port is busy."""
    try:
        fd = move_to(socket.socket(socket.AF_INET, socket.SOCK_STREAM).detach(), wanted_fd)
        lock = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, fd)
        try:
            lock.bind((address, port))
            lock.listen(0)
            return lock.detach()
        finally:
            lock.close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return None
        raise GuardError(f"cannot bind {address}:{port}: {error.strerror}") from error


class PortUse:
    """The processes that keep a port busy, oldest first. There are none if we may not see them."""

    def __init__(self, members: list[Process], is_solo: bool, is_foreign: bool = False) -> None:
        self.members = members
        self.is_solo = is_solo
        self.is_foreign = is_foreign  # Its socket is none that this user's solo would make, whoever has it.
        guard = guard_of(members[0]) if is_solo else None
        self._guard = guard if guard and guard.job.guard == SOLO else None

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

    def holder(self) -> Holder:
        host = os.uname().nodename
        if not self.members:
            return Holder(host=host, unseen=_UNSEEN_LISTENER if self.is_foreign else _UNSEEN)
        if self._guard:
            return self._guard.holder()
        return holder_of(self.members[0], self.members[-1].argv())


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


class PortUses:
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

    def of(self, address: str, port: int) -> PortUse:
        sockets = [name for bound, name in self.listeners.get(port, ()) if bound in (address, "0.0.0.0")]
        if not sockets:
            return PortUse([], is_solo=False)
        members = processes.load(self._by_lock_fd.get(sockets[0], []))
        if members:
            return PortUse(members, is_solo=True)
        if self._by_any_fd is None:
            self._by_any_fd = _owners(lambda pid: os.listdir(f"/proc/{pid}/fd"))
        members = processes.load(self._by_any_fd.get(sockets[0], []))[:1]
        return PortUse(members, is_solo=False, is_foreign=sockets[0] not in self._like_solos)

    def describe_group_holder(self, job: Job) -> str:
        """Another user's descriptors cannot be seen, but the socket shows whose it is."""
        for listener in _read_listeners():
            if (listener.address, listener.port) != (GROUP_ADDRESS, job.group_port):
                continue
            members = processes.load(_owners(lambda pid: [str(GROUP_LOCK_FD)]).get(listener.name_in_proc, []))
            guard = guard_of(members[0]) if members else None
            if guard:
                return f"job '{printable(guard.job.name)}', {PortUse(members, is_solo=True).holder()}"
            if listener.uid != os.geteuid():
                return f"a job of the user with uid {listener.uid} (as root, `cronctl list` names it)"
        return str(self.of(GROUP_ADDRESS, job.group_port).holder())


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
