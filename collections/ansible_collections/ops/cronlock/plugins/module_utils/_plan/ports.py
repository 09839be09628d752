"""Hands out ports."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from .._refusal import Refusal
from .schedules import stable_hash

LOWEST_UNPRIVILEGED = 1024


@dataclass(frozen=True)
class Network:
    """What the host, rather than its crontabs, has to say about ports."""

    services: Collection[int]
    ephemeral: range
    is_bindable: Callable[[int], bool]
    # The port on which a user's job of that name is running now, or 0. Its entry may be gone.
    port_of_run: Callable[[str, str], int]


class Ports:
    def __init__(self, network: Network, taken: Iterable[int]) -> None:
        self._network = network
        self._taken = set(taken)
        self._candidates: dict[range, tuple[list[int], list[int]]] = {}

    def assign(self, user: str, name: str, span: range) -> int:
        # A job that is added again while its last run goes on must meet that run.
        port = self._network.port_of_run(user, name)
        if not port or port in self._taken:
            port = self._next_free(span[stable_hash(user, name) % len(span)], span)
        self._taken.add(port)
        return port

    def _next_free(self, start: int, span: range) -> int:
        if span not in self._candidates:
            usable = [port for port in span if port >= LOWEST_UNPRIVILEGED and port not in self._network.services]
            ephemeral = self._network.ephemeral
            self._candidates[span] = (
                [port for port in usable if port not in ephemeral],
                [port for port in usable if port in ephemeral],
            )
        for candidates in self._candidates[span]:
            while candidates:
                port = candidates.pop(bisect.bisect_left(candidates, start) % len(candidates))
                if port not in self._taken and self._network.is_bindable(port):
                    return port
        raise Refusal(f"port_range {span[0]}-{span[-1]} is full, with no free port above 1023: widen it")
