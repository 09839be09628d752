"""A job's pauses: those in its line, and those for its whole fleet.

A fleet's are a log of pauses and resumes, a line each. Redis has it, and each host has a copy. Two copies are joined
by sorting their lines by time, so the later event wins.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Final

from .secrets import redacted
from .text import duration, line_of, parse_fields, parse_time, printable

PAUSE: Final = "pause"
RESUME: Final = "resume"
RESUME_ALL: Final = "resume_all"
# Left in a Redis that a host has moved away from, for the hosts that still use it. Only naming it lifts it.
MOVED: Final = "moved to another Redis"


@dataclass(frozen=True)
class Pause:
    reason: str  # Empty if none was given.
    since: float | None
    text: str = ""  # As it stands in the line.
    by: str = ""  # Who paused the fleet. Empty for a pause of one host.
    until: float | None = None

    def is_for(self, reason: str) -> bool:
        return self.reason.casefold() == reason.casefold()

    def is_lifted_by(self, reason: str | None) -> bool:
        """None is a resume that names no reason."""
        return not self.is_for(MOVED) if reason is None and self.by else reason is None or self.is_for(reason)

    @property
    def shown_reason(self) -> str:
        return redacted(printable(self.reason))

    def describe(self, now: float) -> str:
        age = "an unknown time" if self.since is None else duration(max(now - self.since, 0))
        reach = f" on every host, by {printable(self.by)}" if self.by else ""
        return f"for {age}{reach} ({self.shown_reason or 'no reason given'})"


def describe_pauses(pauses: Iterable[Pause], now: float) -> str:
    """As in "paused for 3 d (broken) and for 2 min (deploy)"."""
    return "paused " + " and ".join(pause.describe(now) for pause in pauses)


def event_of(action: str, reason: str | None, by: str) -> str:
    """Return a line for the log, without the time that Redis puts in front."""
    kind = RESUME_ALL if action == RESUME and reason is None else action
    return line_of({"kind": kind, "of": (reason or "").casefold(), "by": printable(by), "reason": reason or ""})


def fleet_pauses(log: str) -> list[Pause]:
    """Return all that the log has, oldest first. It may be several copies, one after another."""
    pauses: list[Pause] = []
    for event in map(parse_fields, sorted(set(log.split("\n")))):
        at = parse_time(event.get("at", ""))
        if at is None:
            continue
        reason = event.get("reason", "")
        if event.get("kind") != PAUSE:
            lifted = reason if event.get("kind") == RESUME else None
            pauses = [replace(each, until=each.until or at) if each.is_lifted_by(lifted) else each for each in pauses]
        elif not any(each.is_for(reason) and each.until is None for each in pauses):
            pauses.append(Pause(reason, at, by=event.get("by") or "somebody"))
    return pauses


def open_pauses(log: str) -> tuple[Pause, ...]:
    return tuple(pause for pause in fleet_pauses(log) if pause.until is None)
