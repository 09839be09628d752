"""What the host's network configuration says about ports."""

from __future__ import annotations

import re
import socket

from .._plan.ports import Network
from . import files
from .activity import Activity


def read_network(activity: Activity) -> Network:
    services = re.findall(r"^[^#\s]+\s+(\d+)/tcp", files.text_or_none("/etc/services") or "", re.M)
    return Network({int(port) for port in services}, ephemeral_ports(), is_bindable, activity.port_of_run)


def ephemeral_ports() -> range:
    with open("/proc/sys/net/ipv4/ip_local_port_range", encoding="ascii") as file:
        low, high = file.read().split()
    return range(int(low), int(high) + 1)


def is_bindable(port: int, address: str = "") -> bool:
    """Only trying finds the original solo's lock, which /proc does not list. By default, on every address."""
    with socket.socket() as probe:
        try:
            probe.bind((address, port))
        except OSError:
            return False
    return True
