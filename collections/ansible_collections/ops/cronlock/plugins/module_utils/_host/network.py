"""What the host's network configuration says about ports."""

from __future__ import annotations

import re
import socket
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol, TypeVar

from .._core.options import HIGHEST_PORT
from .._plan.ports import ALL_USERS, LOWEST_UNPRIVILEGED, Network
from . import files
from .activity import Activity
from .users import uid_of


class PortPlan(Protocol):
    assumed_free: set[int]


Planned = TypeVar("Planned", bound=PortPlan)


def planned_on_free_ports(make_plan: Callable[[Network], Planned], users: Iterable[str]) -> Planned:
    """Only trying shows that a port is free. So try those that a plan takes, and plan again without any that fail."""
    network = _read_network(set(users))
    while True:
        plan = make_plan(network)
        busy = {port for port in plan.assumed_free if not is_bindable(port)}
        if not busy:
            return plan
        network = replace(network, busy=network.busy | busy)


def _read_network(users: set[str]) -> Network:
    activity = Activity()
    services = re.findall(r"^[^#\s]+\s+(\d+)/tcp", files.text_or_none("/etc/services") or "", re.M)
    runs = {(user, name): port for user in users for name, port in activity.ports_of_runs(user).items()}
    runs.update(_ports_of_groups_in_use(activity, {uid_of(user) for user in users}))
    return Network(frozenset(map(int, services)), ephemeral_ports(), frozenset(activity.ports_listened_on()), runs)


def _ports_of_groups_in_use(activity: Activity, uids: set[int]) -> dict[tuple[str, str], int]:
    """Any user can make up a guard's process, so only the task's own users count."""
    ports = {}
    for launch in activity.launches:
        job = launch.job
        if launch.uid in uids and job.lock_group and LOWEST_UNPRIVILEGED <= job.group_port <= HIGHEST_PORT:
            ports[ALL_USERS, job.lock_group] = job.group_port
    return ports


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
