"""What adoption did to a fleet, or would do, for the terminal. What several hosts share is said once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..module_utils._crontab.table import CRON_D, SYSTEM_TABLE
from ..module_utils._model.problems import Problem
from ..module_utils._model.text import printable
from ._registered import Json
from ._terminal import counted, named, shortened

_MOST_ENTRIES = 40  # Of one kind, for one set of hosts.
_WIDEST_COMMAND = 100


class Item(NamedTuple):
    subject: str
    reason: str = ""


@dataclass(frozen=True)
class HostOutcome:
    changed: Sequence[Item]
    left_lines: Sequence[Item]
    left_tables: Sequence[Item]
    unreadable: Sequence[Item]
    adopted_already: int


@dataclass(frozen=True)
class FleetOutcome:
    hosts: Mapping[str, HostOutcome]
    failures: Mapping[str, Problem]
    not_reached: Sequence[str]


def read_outcomes(results: Mapping[str, Json | None]) -> FleetOutcome:
    """From what cron_guarded_adopt returned for each host. None stands for a host that was not asked."""
    hosts = {}
    failures = {}
    for host, result in results.items():
        if result is None:
            continue
        if "changed_lines" in result:
            hosts[host] = _outcome(result)
        else:
            failures[host] = Problem(" ".join(str(result.get("msg") or "no answer").split()))
    return FleetOutcome(hosts, failures, [host for host, result in results.items() if result is None])


def render(fleet: FleetOutcome, is_restoring: bool, check_mode: bool) -> str:
    sections: dict[tuple[str, ...], dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for (label, entry), hosts in _hosts_by_entry(fleet, "RESTORE" if is_restoring else "TAKE").items():
        sections[tuple(hosts)][label].append(entry)

    lines = [_headline(list(fleet.hosts.values()), is_restoring, check_mode)]
    total = len(fleet.hosts) + len(fleet.failures) + len(fleet.not_reached)
    for section in sorted(sections, key=len, reverse=True):
        lines += ["", f"On all {total} hosts" if len(section) == total > 1 else f"On {named(section)}"]
        for label, entries in sections[section].items():
            lines += _entry_lines(label, entries)
    if fleet.not_reached:
        lines += ["", f"Not reached: {named(fleet.not_reached)}"]
    return "\n".join(printable(line.replace("\t", " ")) for line in lines)


def _outcome(result: Json) -> HostOutcome:
    changed_places = {(line["file"], line["line"]) for line in result["changed_lines"]}
    return HostOutcome(
        changed=[Item(f"{_subject(line)}  ({line['name']})") for line in result["changed_lines"]],
        left_lines=[Item(_subject(line), line["reason"]) for line in result["skipped_lines"]],
        left_tables=[Item(table["file"], table["reason"]) for table in result["skipped_tables"]],
        unreadable=[Item(reason) for reason in result["unreadable"]],
        adopted_already=sum((job["file"], job["line"]) not in changed_places for job in result["jobs"]),
    )


def _subject(line: Json) -> str:
    """Without a line number or the spool's path, which differ between hosts that are alike."""
    is_in_file = line["file"] == SYSTEM_TABLE or line["file"].startswith(CRON_D)
    where = f"{line['user']} in {line['file']}" if is_in_file else line["user"]
    command = shortened(line["command"], _WIDEST_COMMAND)
    return f"{where}  {line['schedule']}  {command}"


def _hosts_by_entry(fleet: FleetOutcome, label_of_changes: str) -> dict[tuple[str, Item], list[str]]:
    hosts_with: dict[tuple[str, Item], list[str]] = defaultdict(list)
    for host, failure in fleet.failures.items():
        hosts_with["FAILED", Item(failure.message)].append(host)
    for host, outcome in fleet.hosts.items():
        kinds = {
            label_of_changes: outcome.changed,
            "LEAVE": [*outcome.left_lines, *outcome.left_tables],
            "UNREAD": outcome.unreadable,
        }
        for label, entries in kinds.items():
            for entry in dict.fromkeys(entries):
                hosts_with[label, entry].append(host)
    return hosts_with


def _headline(outcomes: Sequence[HostOutcome], is_restoring: bool, check_mode: bool) -> str:
    changed = counted(sum(len(outcome.changed) for outcome in outcomes), "line")
    hosts = counted(len(outcomes), "host")
    if is_restoring:
        return f"{'Would restore' if check_mode else 'Restored'} {changed} on {hosts}."
    sentences = [f"{'Would take' if check_mode else 'Took'} {changed} on {hosts}."]
    numbers_left = {
        "line": sum(len(outcome.left_lines) for outcome in outcomes),
        "whole file": sum(len(outcome.left_tables) for outcome in outcomes),
    }
    left = " and ".join(counted(number, noun) for noun, number in numbers_left.items() if number)
    if left:
        sentences.append(f"{'Would leave' if check_mode else 'Left'} {left}.")
    already = sum(outcome.adopted_already for outcome in outcomes)
    if already:
        sentences.append(f"{counted(already, 'line')} had been adopted before.")
    return " ".join(sentences)


def _entry_lines(label: str, entries: Sequence[Item]) -> list[str]:
    lines = []
    for entry in entries[:_MOST_ENTRIES]:
        lines.append(f"  {label:<8}{entry.subject}")
        if entry.reason:
            lines.append(f"  {'':<8}  {entry.reason}")
    if len(entries) > _MOST_ENTRIES:
        lines.append(f"  {label:<8}{len(entries) - _MOST_ENTRIES} more, which -v shows")
    return lines
