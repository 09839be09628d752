"""A job as a guard's flags, and back."""

from __future__ import annotations

from .job import CRONLOCK, SOLO, Job
from .kinds import BadValue, Switch
from .options import OPTIONS
from .record import TYPE_CHECKING
from .text import printable

if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .job import Guard

    Flags = Mapping[str, "str | None"]  # None for a flag that stands alone.

DASHES = {SOLO: "-", CRONLOCK: "--"}
OTHER_PORT_FLAG = "lock"  # It means what -port does, and makes an unknown flag an error.


def split_flags(arguments: list[str]) -> tuple[dict[str, str | None], list[str]]:
    """The leading `-name` and `-name=value` words, of which the last repeat wins, and the rest."""
    flags: dict[str, str | None] = {}
    for index, word in enumerate(arguments):
        if word == "--":
            return flags, arguments[index + 1 :]
        if not word.startswith("-") or word == "-":
            return flags, arguments[index:]
        name, equals, value = word.lstrip("-").partition("=")
        flags[name] = value if equals else None
    return flags, []


def is_on(flags: Flags, name: str) -> bool:
    return flags.get(name, "") not in ("", "0")


def job_of(guard: Guard, flags: Flags) -> tuple[Job, list[str]]:
    """The job, and what is wrong with any flags that had to be left out of it. Unknown flags are passed over."""
    if guard == SOLO and OTHER_PORT_FLAG in flags and "port" not in flags:
        flags = {**flags, "port": flags[OTHER_PORT_FLAG]}
    fields: dict[str, Any] = {}
    mistakes = []
    for option in OPTIONS:
        if option.flag not in flags or not option.applies_to(guard):
            continue
        text = flags[option.flag]
        written = DASHES[guard] + option.flag
        if text is None and not isinstance(option.kind, Switch):
            mistakes.append(f"{written} has no value: write {written}=VALUE, with no space")
            continue
        try:
            fields[option.name] = True if text is None else option.kind.from_flag(text)
        except BadValue as complaint:
            mistakes.append(f"{written}={printable(text or '')} {complaint}")
    return Job(guard=guard, **fields), mistakes


def flags_of(job: Job) -> dict[str, str | None]:
    flags: dict[str, str | None] = {}
    for option in OPTIONS:
        value = getattr(job, option.name)
        is_default = value == getattr(Job, option.name)
        if is_default or not option.applies_to(job.guard):
            continue
        flags[option.flag] = None if isinstance(option.kind, Switch) else option.kind.to_flag(value)
    if not job.follows_ticks:
        flags.pop("schedule", None)
    return flags


def known_flags(guard: Guard) -> set[str]:
    return {option.flag for option in OPTIONS if option.applies_to(guard)}


def usage_of(guard: Guard, own_flags: dict[str, str]) -> str:
    """A line for each flag. `own_flags` are those that say nothing about the job."""
    meanings = {}
    for option in OPTIONS:
        if option.usage and option.applies_to(guard):
            value = "" if isinstance(option.kind, Switch) else f"={option.kind.placeholder}"
            meanings[option.flag + value] = option.usage
    meanings.update(own_flags)
    width = max(map(len, meanings))
    return "\n".join(f"  {DASHES[guard]}{flag.ljust(width)}  {meaning}" for flag, meaning in meanings.items())
