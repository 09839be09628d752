"""Learns from the sentinels which server is the master."""

from __future__ import annotations

import os

from ..._model.errors import RedisTrouble
from ..._model.record import TYPE_CHECKING, Record
from ..._model.text import printable
from ..._store.system import clock
from .nodes import Nodes
from .trouble import Unreachable, host_and_port

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from ..._store.settings import Settings
    from .trouble import Address


LONGEST_ANSWER = 2.0
_ADVICE = (
    "If a sentinel is gone for good, run SENTINEL RESET NAME on the others, 30 s apart, and only while the master is "
    "up and the network is whole; if it has another address from here, add that to CRONLOCK_SENTINEL_HOST"
)


class Vote(Record):
    """What one sentinel says. Its ACL may hide all but the master's address."""

    voter: frozenset[str] | Address  # The same under any of the sentinel's names.
    master: Address
    others: list[Address]
    is_meant_to_be_alone: bool
    replicas: int
    seconds_before_failover: float  # For so many more seconds, it will not take the master for dead.


class MasterQuorum(Record):
    """The word of a majority of the sentinels on who is master."""

    master: Address
    asked: float
    replicas: int
    seconds_before_failover: float  # For so many seconds after `asked`, none of them will take the master for dead.


class Poll:
    """The answers to one round of questions."""

    def __init__(self) -> None:
        self.votes: dict[Address, Vote] = {}
        self.failures: dict[Address, RedisTrouble] = {}

    def has_asked(self, address: Address) -> bool:
        return address in self.votes or address in self.failures

    def votes_for(self, master: Address) -> list[Vote]:
        return _one_for_each_voter(vote for vote in self.votes.values() if vote.master == master)

    def voter_count(self) -> int:
        return len(_one_for_each_voter(self.votes.values()))

    def group_size(self, listed: int) -> int:
        """How many sentinels there are. The dead count too: from here they look like the far side of a split."""
        most_others = max((len(vote.others) for vote in self.votes.values()), default=0)
        if most_others:
            return most_others + 1
        if any(vote.is_meant_to_be_alone for vote in self.votes.values()):
            return 1
        second_names = len(self.votes) - self.voter_count()
        return listed - second_names

    def describe(self) -> str:
        votes = [f"{host_and_port(address)} names {host_and_port(vote.master)}" for address, vote in self.votes.items()]
        return "; ".join([*votes, *map(str, self.failures.values())]) or "there was no time to ask"


class Sentinels:
    """Asks a majority of all the sentinels, as one that is cut off with the old master goes on naming it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._nodes = Nodes(settings, are_sentinels=True)
        self._known = list(dict.fromkeys(settings.addresses))  # One that fails goes last, to delay only one call.
        self._listed = len(self._known)
        self._last_group_size = 0  # A sentinel that restarts in a split may forget the others.
        self._forbidden: set[tuple[Address, str]] = set()

    def quorum(self, seconds: float, deadline: float) -> MasterQuorum:
        """Each sentinel has `seconds` to answer."""
        asked = clock()
        poll = Poll()
        for vote in self._collect_votes(poll, seconds, deadline):
            agreeing = poll.votes_for(vote.master)
            group_size = poll.group_size(self._listed)
            is_majority = len(agreeing) > max(group_size, self._last_group_size) / 2
            if is_majority or not self._settings.needs_majority:
                self._last_group_size = group_size
                return MasterQuorum(
                    master=vote.master,
                    asked=asked,
                    replicas=max(each.replicas for each in agreeing),
                    seconds_before_failover=min(each.seconds_before_failover for each in agreeing),
                )
        raise self._no_majority(poll)

    def warnings(self, deadline: float) -> list[str]:
        """What would let a split go unnoticed, or brings the fleet closer to having no majority."""
        if not self._settings.needs_majority:
            return ["CRONLOCK_SENTINEL_MAJORITY is off, so a job can run on both sides of a network split"]
        poll = Poll()
        voters = _one_for_each_voter(self._collect_votes(poll, LONGEST_ANSWER, deadline))
        warnings = []
        if self._forbidden:
            grants = " ".join(sorted({f"+sentinel|{question}" for address, question in self._forbidden}))
            warnings.append(f"Sentinel hides some of its group, so a network split may go unnoticed: grant {grants}")
        if poll.failures and len(voters) < poll.group_size(self._listed):
            reasons = "; ".join(map(str, poll.failures.values()))
            warnings.append(f"jobs need a majority of the sentinels, and some give no answer ({reasons}). {_ADVICE}")
        return warnings

    def forget_connections(self) -> None:
        self._nodes.forget_connections()

    def _collect_votes(self, poll: Poll, seconds: float, deadline: float) -> Iterator[Vote]:
        """Enters each answer in the poll, and goes on to the sentinels that these tell of."""
        while clock() < deadline:
            not_asked = [address for address in self._known if not poll.has_asked(address)]
            if not not_asked:
                return
            address = not_asked[0]
            try:
                vote = self._vote_of(address, min(clock() + min(seconds, LONGEST_ANSWER), deadline))
            except RedisTrouble as error:
                poll.failures[address] = error
                self._known.remove(address)
                self._known.append(address)
                continue
            poll.votes[address] = vote
            self._known += [other for other in vote.others if other not in self._known]
            yield vote

    def _vote_of(self, address: Address, deadline: float) -> Vote:
        master = self._master_named_by(address, deadline)
        peer = self._nodes.peer_of(address)
        details = _fields(self._query_if_allowed(address, "master", deadline))
        others = [_fields(other) for other in self._query_if_allowed(address, "sentinels", deadline)]
        silent_ms = int(details.get("last-ok-ping-reply", 0))
        down_after_ms = int(details.get("down-after-milliseconds", 0))
        return Vote(
            # A sentinel lists everyone but itself, so that list tells it apart.
            voter=frozenset(other["runid"] for other in others) or peer,
            master=master,
            others=[(other["ip"], int(other["port"])) for other in others],
            is_meant_to_be_alone=details.get("quorum") == "1" and details.get("num-other-sentinels") == "0",
            replicas=int(details.get("num-slaves", 0)),
            seconds_before_failover=max(down_after_ms - silent_ms, 0) / 1000,
        )

    def _master_named_by(self, address: Address, deadline: float) -> Address:
        reply = self._query(address, "get-master-addr-by-name", deadline)
        if not reply:
            name = printable(self._settings.master)
            raise RedisTrouble(
                f"Sentinel at {host_and_port(address)} knows no master '{name}': correct CRONLOCK_SENTINEL_MASTER"
            )
        host, port = reply
        return os.fsdecode(host), int(port)

    def _query_if_allowed(self, address: Address, question: str, deadline: float) -> Any:
        if (address, question) in self._forbidden:
            return []
        try:
            return self._query(address, question, deadline)
        except Unreachable:
            raise
        except RedisTrouble:
            self._forbidden.add((address, question))
            return []

    def _query(self, address: Address, question: str, deadline: float) -> Any:
        command = ("SENTINEL", question, os.fsencode(self._settings.master))
        return self._nodes.exchange(address, [command], deadline - clock())

    def _no_majority(self, poll: Poll) -> RedisTrouble:
        failures = list(poll.failures.values())
        if failures and not poll.votes:
            if any(isinstance(error, Unreachable) for error in failures):
                return Unreachable(poll.describe())
            return failures[0]  # Every one refused, and would refuse again.
        count = max(poll.group_size(self._listed), self._last_group_size)
        return Unreachable(
            f"no majority of the {count} sentinels names one master, so this host may be on the small side of a "
            f"network split ({poll.describe()}). {_ADVICE}"
        )


def _one_for_each_voter(votes: Iterable[Vote]) -> list[Vote]:
    return list({vote.voter: vote for vote in votes}.values())


def _fields(reply: list[bytes]) -> dict[str, str]:
    """Sentinel sends names and values in turn."""
    words = [os.fsdecode(word) for word in reply]
    return dict(zip(words[::2], words[1::2]))
