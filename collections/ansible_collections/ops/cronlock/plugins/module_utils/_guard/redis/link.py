"""Gets a script to the server that holds its keys: the named one, Sentinel's master, or a Cluster node."""

from __future__ import annotations

import json
import os

from ..._model.record import TYPE_CHECKING, Record
from ..._store.system import clock, pause
from .messages import Reply, parse_reply
from .nodes import Nodes
from .sentinels import Sentinels
from .trouble import Redirect, Unreachable, host_and_port

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from ..._model.keys import Keys
    from ..._store.settings import Settings
    from .messages import Request
    from .nodes import Command
    from .scripts import Script
    from .sentinels import MasterQuorum
    from .trouble import Address

    Result = TypeVar("Result")

MOST_REDIRECTS = 5
SHORTEST_TRY = 1.0


class Shard(Record):
    slots: range
    primary: Address
    replicas: list[Address]


class Link:
    def __init__(self, settings: Settings) -> None:
        self.sentinels = Sentinels(settings)
        self.quorum: MasterQuorum | None = None  # The latest, under Sentinel.
        self._settings = settings
        self._nodes = Nodes(settings, are_sentinels=False)
        self._known = list(settings.addresses)  # The first is the one to try next.
        self._last_server = self._known[0]  # The one that ran the last script.

    def run(self, script: Script, keys: Keys, request: Request, seconds: float, deadline: float) -> Reply:
        """One attempt, in which each server that is tried has `seconds` to answer."""
        command = ("EVAL", script.text(), 2, keys.lock, keys.state, json.dumps(request.as_dict()))
        if self._settings.use_sentinel:
            # Asked anew for every call, as a deposed master goes on accepting writes.
            self.quorum = self.sentinels.quorum(seconds, deadline)
            return parse_reply(self._send_following_redirects(self.quorum.master, command, seconds, deadline))
        return parse_reply(self._send_to_first_reachable(command, seconds, deadline))

    def run_with_retries(self, script: Script, keys: Keys, request: Request, deadline: float) -> Reply:
        seconds = self._settings.redis_timeout
        return self.with_retries(lambda: self.run(script, keys, request, seconds, deadline), deadline)

    def with_retries(self, attempt: Callable[[], Result], deadline: float) -> Result:
        """Try as often as the RECONNECT settings say."""
        failures = 0
        while True:
            try:
                return attempt()
            except Unreachable:
                wait = failures * self._settings.reconnect_backoff
                if failures >= self._settings.reconnect_attempts or clock() + wait + SHORTEST_TRY >= deadline:
                    raise
            failures += 1
            pause(wait)

    def confirm_master(self, seconds: float, deadline: float) -> MasterQuorum:
        """Raises unless a majority still names the server that ran the last script."""
        quorum = self.sentinels.quorum(seconds, deadline)
        if quorum.master != self._last_server:
            raise Unreachable(f"Redis at {host_and_port(self._last_server)} is no longer the master")
        self.quorum = quorum
        return quorum

    def wait_for_replicas(self, count: int, wait: float, seconds: float) -> int:
        """How many have the last script's writes. WAIT tells the truth only on the connection that sent it."""
        return int(self._nodes.exchange(self._last_server, [("WAIT", count, int(wait * 1000))], seconds))

    def shards(self, seconds: float) -> list[Shard]:
        """A cluster's shards. Their nodes are remembered, as they will know the way if this one dies."""
        shards = []
        for first, last, *nodes in self._nodes.exchange(self._last_server, [("CLUSTER", "SLOTS")], seconds):
            addresses = [self._address_of(node) for node in nodes]
            self._known = list(dict.fromkeys([*self._known, *addresses]))
            shards.append(Shard(slots=range(first, last + 1), primary=addresses[0], replicas=addresses[1:]))
        return shards

    def primaries(self, is_cluster: bool, seconds: float) -> list[Address]:
        if not is_cluster:
            return [self._last_server]
        return sorted({shard.primary for shard in self.shards(seconds)})

    def scan(self, address: Address, pattern: bytes) -> list[bytes]:
        """The keys on that server that match."""
        keys: list[bytes] = []
        cursor = b"0"
        while True:
            command = ("SCAN", cursor, "MATCH", pattern, "COUNT", 1000)
            cursor, found = self._nodes.exchange(address, [command], self._settings.redis_timeout)
            keys += found
            if cursor == b"0":
                return keys

    def forget_connections(self) -> None:
        self._nodes.forget_connections()
        self.sentinels.forget_connections()

    def _address_of(self, node: list[Any]) -> Address:
        """A node with no host name is on the same host as the one that tells of it."""
        host, port = node[:2]
        return os.fsdecode(host or self._last_server[0]), int(port)

    def _send_to_first_reachable(self, command: Command, seconds: float, deadline: float) -> bytes:
        untried = len(self._known)
        while True:
            try:
                return self._send_following_redirects(self._known[0], command, seconds, deadline)
            except Unreachable:
                self._known.append(self._known.pop(0))
                untried -= 1
                if not untried or clock() >= deadline:
                    raise

    def _send_following_redirects(self, address: Address, command: Command, seconds: float, deadline: float) -> bytes:
        redirects = 0
        is_slot_moving = False  # Then the node takes this one command, and is not yet the slot's owner.
        while True:
            commands = [("ASKING",), command] if is_slot_moving else [command]
            try:
                reply: bytes = self._nodes.exchange(address, commands, min(seconds, deadline - clock()))
                break
            except Redirect as redirect:
                if redirects == MOST_REDIRECTS:
                    raise
                redirects += 1
                address = redirect.address
                is_slot_moving = not redirect.is_final
        self._last_server = address
        if not self._settings.use_sentinel and not is_slot_moving:
            self._known = list(dict.fromkeys([address, *self._known]))
        return reply
