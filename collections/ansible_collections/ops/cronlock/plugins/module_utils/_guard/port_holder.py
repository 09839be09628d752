"""Finds out who holds a solo port."""

from __future__ import annotations

import os
import sys

from . import processes
from .base import TYPE_CHECKING, GuardError, duration, printable, socket
from .port_lock import LOCK_FD
from .processes import Process
from .solo_flags import SoloFlags

if TYPE_CHECKING:
    from collections.abc import Callable

LISTENING = "0A"
LONGEST_COMMAND = 300


class Holder:
    """The processes that keep a port busy, oldest first. There are none if we may not see them."""

    def __init__(self, members: list[Process], is_solo: bool) -> None:
        self.members = members
        self.is_solo = is_solo
        self.flags = _flags_of(members[0]) if is_solo else None

    def is_run_of(self, name: str) -> bool:
        """With no name, any run of solo counts."""
        # With no guard left to ask, it is what some run left behind: on this port, that job's.
        return self.is_solo and (not name or self.flags is None or self.flags.name == name)

    def command(self) -> str:
        argv = self.flags.command if self.flags else self.members[-1].argv()
        return printable(" ".join(argv))[:LONGEST_COMMAND]

    def describe(self) -> str:
        if not self.members:
            return "a process that cannot be seen from here (the original solo, or an outgoing connection)"
        first = self.members[0]
        return f"pid {first.pid} on {os.uname().nodename}, running for {duration(first.age())}: {self.command()}"


def listeners() -> dict[int, list[tuple[str, str]]]:
    """For each TCP port that is listened on: the addresses, each with its socket's name in /proc."""
    found: dict[int, list[tuple[str, str]]] = {}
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
                found.setdefault(int(port, 16), []).append((_dotted(address), f"socket:[{fields[9]}]"))
    return found


class Holders:
    """One look at the host, to answer for any number of ports."""

    def __init__(self) -> None:
        self.listeners = listeners()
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
        return Holder(processes.load(self._by_any_fd.get(sockets[0], []))[:1], is_solo=False)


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
    return socket.inet_ntoa(packed[-4:]) if packed[:-4] in (b"", bytes(12), bytes(10) + b"\xff\xff") else ""


def _flags_of(process: Process) -> SoloFlags | None:
    argv = process.argv()
    if argv[1:2] != ["-IS"]:  # The launcher's #! line puts this after the interpreter.
        return None
    try:
        return SoloFlags(argv[3:])
    except GuardError:
        return None
