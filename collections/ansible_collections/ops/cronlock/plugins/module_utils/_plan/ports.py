"""Hands out ports."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .._crontab.table import Table
from .._refusal import Refusal
from .schedules import stable_hash

LOWEST_UNPRIVILEGED = 1024
ALL_USERS = ""  # Stands for the user of a group's port.


@dataclass(frozen=True)
class Network:
    """What the host, rather than its crontabs, has to say about ports."""

    services: frozenset[int]
    ephemeral: range
    busy: frozenset[int]  # As far as is known. The task tries the ports of a plan, and plans again if one is busy.
    # The port of each running job or group, by user and name. Its entry may be gone.
    runs: Mapping[tuple[str, str], int]


# For a rehearsal, which asks the host nothing.
IDLE_NETWORK = Network(frozenset(), range(0), busy=frozenset(), runs={})


def ports_in(tables: Iterable[Table]) -> set[int]:
    """Those of jobs and of groups."""
    rows = [row for table in tables for row in table.rows]
    of_groups = {job.group_port for row in rows for job in row.group_members if job.group_port}
    return {port for row in rows for port in row.ports} | of_groups


class Ports:
    def __init__(self, network: Network, taken: Iterable[int]) -> None:
        self._network = network
        self._taken = set(taken)
        self._candidates: dict[range, tuple[list[int], list[int]]] = {}
        self.assumed_free: set[int] = set()

    def assign(self, user: str, name: str, span: range) -> int:
        # A job that is added again while its last run goes on must meet that run.
        port = self._network.runs.get((user, name))
        if port is None or port in self._taken:
            port = self._next_free(span[stable_hash(user, name) % len(span)], span)
            self.assumed_free.add(port)
        self._taken.add(port)
        return port

    def _next_free(self, start: int, span: range) -> int:
        if span not in self._candidates:
            self._candidates[span] = self._lasting_and_ephemeral(span)
        for candidates in self._candidates[span]:
            while candidates:
                port = candidates.pop(bisect.bisect_left(candidates, start) % len(candidates))
                if port not in self._taken:
                    return port
        raise Refusal(f"port_range {span[0]}-{span[-1]} is full, with no free port above 1023: widen it")

    def _lasting_and_ephemeral(self, span: range) -> tuple[list[int], list[int]]:
        """An ephemeral port is the last resort, as an outgoing connection can take it."""
        unusable = self._network.services | self._network.busy
        usable = [port for port in span if port >= LOWEST_UNPRIVILEGED and port not in unusable]
        ephemeral = self._network.ephemeral
        return [port for port in usable if port not in ephemeral], [port for port in usable if port in ephemeral]
