"""Finds what is wrong between hosts, which no single host can see."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...module_utils._guard.schedule import WORDS
from ...module_utils._guard.settings import DEFAULTS
from .answers import Answer, named

ERROR, WARNING = "error", "warning"
Problem = dict[str, Any]


class Copy(NamedTuple):
    """A job as one host has it."""

    host: str
    job: Answer


def problem(severity: str, kind: str, message: str, hosts: Sequence[str]) -> Problem:
    return {"severity": severity, "kind": kind, "message": message, "hosts": list(dict.fromkeys(hosts))}


def label_of(job: Answer) -> str:
    return str(job["name"] or job["command"])


def compare_jobs(hosts: Mapping[str, Answer]) -> Iterator[Problem]:
    copies = [Copy(host, job) for host, answer in hosts.items() for job in (*answer["jobs"], *answer["unguarded"])]
    loose: dict[tuple[str, str], list[Copy]] = defaultdict(list)
    for copy in copies:
        if copy.job["enabled"] and copy.job.get("guard") != "cronlock":
            loose["name", copy.job["name"]].append(copy)
            loose["command", "" if copy.job.get("kind") == "managed" else copy.job["command"]].append(copy)
    for group in _fleet_jobs([copy for copy in copies if copy.job["enabled"] and copy.job.get("guard") == "cronlock"]):
        job = f"fleet job {label_of(max(group, key=lambda copy: bool(copy.job['name'])).job)!r}"
        yield from _differences(job, group)
        marks = {(field, copy.job[field]) for copy in group for field in ("name", "command") if copy.job[field]}
        unlocked = list(dict.fromkeys(copy.host for mark in sorted(marks) for copy in loose.get(mark, ())))
        homes = list(dict.fromkeys(copy.host for copy in group))
        if unlocked:
            message = (
                f"{job} is unguarded on {named(unlocked)}, so it runs there as well: give it guard: cronlock there"
            )
            yield problem(ERROR, "unguarded_somewhere", message, unlocked)
        elif len(homes) == 1:
            yield problem(WARNING, "single_host", f"{job} is only on {homes[0]}, and stops with it: add a host", homes)


def compare_clocks(hosts: Mapping[str, Answer], max_skew: float) -> Iterator[Problem]:
    bounds = {
        host: answer["host"]["clock_offset"] for host, answer in hosts.items() if "clock_offset" in answer["host"]
    }
    # The controller has one vote, as its clock may be the wrong one. A slow connection is no evidence of skew.
    surest = {host: min(max(0, low), high) for host, (low, high) in bounds.items()}
    usual = min(statistics.median_low([0, *surest.values()]), statistics.median_high([0, *surest.values()]), key=abs)
    for host, (low, high) in bounds.items():
        if low - usual > max_skew or usual - high > max_skew:
            skew = (low + high) / 2 - usual
            has_fleet_jobs = any(job["guard"] == "cronlock" for job in hosts[host]["jobs"])
            severity = ERROR if has_fleet_jobs and abs(skew) > float(DEFAULTS["MAX_SKEW"]) else WARNING
            direction = "ahead of" if skew > 0 else "behind"
            message = f"the clock of {host} is about {abs(skew):.0f} s {direction} the others: check its time service"
            yield problem(severity, "clock_skew", message, [host])


def _fleet_jobs(copies: Sequence[Copy]) -> list[list[Copy]]:
    """Copies are one job if they share a name, or a key or command that tells each host's jobs apart."""
    parents = list(range(len(copies)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    sharing: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, copy in enumerate(copies):
        for field in ("name", "key", "command"):
            sharing[field, copy.job[field]].append(index)
    for (field, value), indexes in sharing.items():
        members = [copies[index] for index in indexes]
        is_telling = len({(host, job["name"], job["key"]) for host, job in members}) == len(
            {host for host, job in members}
        )
        # Two managed jobs with different names were meant to be different.
        is_meant = len({job["name"] for host, job in members if job["kind"] == "managed"}) > 1
        if value and (field == "name" or (is_telling and not is_meant)):
            for index in indexes:
                parents[root(index)] = root(indexes[0])
    groups: dict[int, list[Copy]] = defaultdict(list)
    for index, copy in enumerate(copies):
        groups[root(index)].append(copy)
    return list(groups.values())


def _differences(job: str, group: Sequence[Copy]) -> Iterator[Problem]:
    knows_servers = all(copy.job.get("redis_server") for copy in group if copy.job.get("redis"))

    def lock_place(job: Answer) -> object:
        # One server may go by several names, and `localhost` is a different server on each host.
        return job.get("redis") and (
            (job["redis_server"], job["redis"].partition(", db")[2]) if knows_servers else job["redis"]
        )

    aspects: list[tuple[str, str, str, Callable[[Answer], object]]] = [
        ("key", "key", "each key runs it once", lambda job: job["key"]),
        ("redis", "Redis", "each Redis runs it once", lock_place),
        (
            "schedule",
            "schedule",
            "it runs at the times of each",
            lambda job: WORDS.get(job["schedule"], job["schedule"].lower()),
        ),
        ("timezone", "time zone", "it runs once in each", lambda job: tuple(job["utc_offsets"])),
        ("command", "command", "the winner decides what runs", lambda job: job["command"]),
    ]
    for field, noun, cost, value_of in aspects:
        per_host: dict[str, dict[object, str]] = defaultdict(dict)
        for copy in (copy for copy in group if value_of(copy.job)):
            per_host[copy.host][value_of(copy.job)] = copy.job[field]
        camps: dict[frozenset[object], list[str]] = defaultdict(list)
        for host, values in per_host.items():
            camps[frozenset(values)].append(host)
        if len(camps) > 1:
            sides = sorted(camps.values(), key=len)
            told = "; ".join(
                f"{' and '.join(map(repr, per_host[hosts[0]].values()))} on {named(hosts)}" for hosts in sides[:4]
            )
            odd_ones = [host for hosts in (sides if len(sides[-2]) == len(sides[-1]) else sides[:-1]) for host in hosts]
            yield problem(ERROR, f"{field}_differs", f"{job} differs in {noun}, so {cost}: {told}", odd_ones)
