"""Gives each job its port or key: the one that it pins, else the one that it has, else a new one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._crontab.calls import find_calls
from .._crontab.entry import CRONLOCK, SOLO, Entry, Lock
from .._crontab.table import Row, Table
from .._guard.keys import key_for_name
from .._refusal import Refusal, about_job, shown
from .matching import Match, set_of
from .ports import LOWEST_UNPRIVILEGED, Network, Ports
from .takeover import check_lock_survives


class Claim(NamedTuple):
    holder: str
    is_pinned: bool


def ports_in(tables: Sequence[Table]) -> set[int]:
    return {int(lock.id) for table in tables for row in table.rows for lock in row.locks if lock.guard == SOLO}


def assign_locks(
    wanted: Mapping[str, tuple[Match, Entry]], tables: Sequence[Table], leaving: Collection[Row], network: Network
) -> dict[str, Entry]:
    claims = _claims_of_others(tables, leaving)
    for name, (match, entry) in wanted.items():
        for lock in _inner_locks(match, entry):
            claims[lock].append(Claim(f"a guard inside the command of job {shown(name)}", is_pinned=False))
    entries = {}
    kept_ports: set[int] = set()
    # Locks that jobs already have come first, so that a clash is laid at the newcomer's door.
    for name, (match, entry) in sorted(wanted.items(), key=lambda item: _kept_lock(*item[1]) is None):
        with about_job(name):
            entries[name] = entry = _with_known_lock(match, entry, kept_ports, claims, network)
        kept_ports.add(entry.port)
        claims[entry.lock].append(Claim(f"job {shown(name)}", entry.pinned))
    ports = Ports(network, ports_in(tables) | {int(lock.id) for lock in claims if lock.guard == SOLO})
    # In order of name, so that the order of the list does not decide between two that hash alike.
    for name in sorted(name for name, entry in entries.items() if entry.guard == SOLO and not entry.port):
        with about_job(name):
            port = ports.assign(entries[name].user, name, wanted[name][0].job.port_range)
        entries[name] = replace(entries[name], port=port)
    return entries


def _claims_of_others(tables: Sequence[Table], leaving: Collection[Row]) -> dict[Lock, list[Claim]]:
    claims: dict[Lock, list[Claim]] = defaultdict(list)
    for row in (row for table in tables if not table.is_stray for row in table.rows if row not in leaving):
        holder = f"job {shown(row.name)} in {row.where}" if row.name else row.where
        for lock in row.locks:
            claims[lock].append(Claim(holder, is_pinned=row.entry is None or row.entry.pinned))
    return claims


def _inner_locks(match: Match, entry: Entry) -> list[Lock]:
    return [call.lock for call in find_calls(entry.command, match.table.environment_at(None)) if call.lock]


def _kept_lock(match: Match, entry: Entry) -> Lock | None:
    """The lock that the job has, if it is to keep it."""
    previous = match.previous
    if previous is None or not previous.locks:
        return None
    lock = previous.locks[0]
    if lock.guard != entry.guard or lock in _inner_locks(match, entry):
        return None
    if entry.port or entry.key:
        return lock if lock == entry.lock else None
    is_unpinned_now = set_of(previous) and previous.entry and previous.entry.pinned
    return None if is_unpinned_now else lock


def _with_known_lock(
    match: Match, entry: Entry, kept_ports: Collection[int], claims: Mapping[Lock, list[Claim]], network: Network
) -> Entry:
    if match.previous and not set_of(match.previous):
        check_lock_survives(match.previous, entry)
    kept = _kept_lock(match, entry)
    if entry.guard == CRONLOCK:
        return _with_key(match, entry, kept, claims)
    if not entry.port:
        # Two of our entries on one port: somebody copied a line. The second gets a port of its own.
        port = int(kept.id) if kept and int(kept.id) not in kept_ports else 0
        return replace(entry, port=port if port >= LOWEST_UNPRIVILEGED or entry.user == "root" else 0)
    fix = "pin another, or leave port out to have one assigned"
    if entry.port < LOWEST_UNPRIVILEGED and entry.user != "root":
        raise Refusal(f"port {entry.port} is for root alone: {fix}")
    if claims.get(entry.lock):
        raise Refusal(f"port {entry.port} is taken by {claims[entry.lock][0].holder}: {fix}")
    if not kept and network.port_of_run(entry.user, entry.name) != entry.port and not network.is_bindable(entry.port):
        raise Refusal(f"port {entry.port} is in use on this host: {fix}")
    return entry


def _with_key(match: Match, entry: Entry, kept: Lock | None, claims: Mapping[Lock, list[Claim]]) -> Entry:
    if not entry.key:
        entry = replace(entry, key=kept.id if kept else key_for_name(entry.name))
        if entry.key != key_for_name(entry.name):
            match.warnings.append(
                f"it keeps the key of the line that it took over. Set key: {entry.key!r}, or a host that never had "
                "that line will use another, and run the job too"
            )
    # Every claim after the first was checked against the first.
    for claim in claims.get(entry.lock, [])[:1] + claims.get(entry.lock, [])[-1:]:
        if not (claim.is_pinned and entry.pinned):
            raise Refusal(
                f"key {shown(entry.key)} is also that of {claim.holder}: rename one, or set key on both if they "
                "should share a lock"
            )
    return entry
