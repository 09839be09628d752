"""Gets a command to the server that holds its keys: the named one, Sentinel's master, or a Cluster node."""

from __future__ import annotations

import os

from .base import TYPE_CHECKING, clock, pause, printable
from .redis_nodes import Nodes, Redirect, RedisTrouble, Unreachable

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from .redis_nodes import Address, Command
    from .settings import Settings

    Result = TypeVar("Result")

MOST_REDIRECTS = 5
LONGEST_SENTINEL_ANSWER = 2.0


class Link:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._data, self._sentinels = Nodes(settings, are_sentinels=False), Nodes(settings, are_sentinels=True)
        self._known = list(settings.addresses)  # The first is the one to try next.
        self._answered = self._known[0]

    def call(self, command: Command, seconds: float, deadline: float) -> Any:
        """One attempt, in which each server that is tried has `seconds` to answer."""

        def limit() -> float:
            return min(seconds, deadline - clock())

        if self._settings.use_sentinel:
            return self._follow(self._in_turn(lambda address: self._master(address, limit()), deadline), command, limit)
        return self._in_turn(lambda address: self._follow(address, command, limit), deadline)

    def insist(self, attempt: Callable[[], Result], deadline: float) -> Result:
        """Try as often as the RECONNECT settings say."""
        failures = 0
        while True:
            try:
                return attempt()
            except Unreachable:
                wait = failures * self._settings.reconnect_backoff
                if failures >= self._settings.reconnect_attempts or clock() + wait + 1 >= deadline:
                    raise
            failures += 1
            pause(wait)

    def ask_same_server(self, command: Command, seconds: float) -> Any:
        """On the connection of the last call, which is the only one on which WAIT tells the truth."""
        return self._data.exchange(self._answered, [command], seconds)

    def ask(self, address: Address, command: Command) -> Any:
        return self._data.exchange(address, [command], self._settings.redis_timeout)

    def primaries(self, is_cluster: bool, seconds: float) -> list[Address]:
        """Also learns a cluster's other nodes, which will know the way if this one dies."""
        if not is_cluster:
            return [self._answered]
        shards = [
            [(os.fsdecode(node[0] or b"") or self._answered[0], int(node[1])) for node in slots[2:]]
            for slots in self.ask_same_server(("CLUSTER", "SLOTS"), seconds)
        ]
        self._known = list(dict.fromkeys([*self._known, *(node for shard in shards for node in shard)]))
        return sorted({shard[0] for shard in shards})

    def forget_connections(self) -> None:
        self._data.forget()
        self._sentinels.forget()

    def _in_turn(self, attempt: Callable[[Address], Any], deadline: float) -> Any:
        for left in range(len(self._known) - 1, -1, -1):
            try:
                return attempt(self._known[0])
            except RedisTrouble as error:
                self._known.append(self._known.pop(0))
                # One sentinel may be set up wrongly. A data server's refusal is final.
                is_final = not isinstance(error, Unreachable) and not self._settings.use_sentinel
                if is_final or not left or clock() >= deadline:
                    raise
        raise AssertionError("there is always an address")

    def _master(self, sentinel: Address, seconds: float) -> Address:
        """Asked anew for every call, and of each sentinel in turn: a deposed master accepts writes for a while."""
        question = ("SENTINEL", "get-master-addr-by-name", os.fsencode(self._settings.master))
        master = self._sentinels.exchange(sentinel, [question], min(seconds, LONGEST_SENTINEL_ANSWER))
        if not master:
            name = printable(self._settings.master)
            raise RedisTrouble(
                f"Sentinel at {sentinel[0]}:{sentinel[1]} knows no master '{name}': correct CRONLOCK_SENTINEL_MASTER"
            )
        self._known.append(self._known.pop(0))
        return os.fsdecode(master[0]), int(master[1])

    def _follow(self, address: Address, command: Command, limit: Callable[[], float]) -> Any:
        commands = [command]
        for left in range(MOST_REDIRECTS, -1, -1):
            try:
                reply = self._data.exchange(address, commands, limit())
                break
            except Redirect as redirect:
                if not left:
                    raise
                address, commands = redirect.address, [command] if redirect.is_final else [("ASKING",), command]
        self._answered = address
        if not self._settings.use_sentinel and commands == [command]:
            self._known = list(dict.fromkeys([address, *self._known]))
        return reply
