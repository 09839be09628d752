"""Words for the person who runs a playbook, and printing them. This module is private to the collection."""

from __future__ import annotations

import time
from collections.abc import Collection

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._model.text import duration

_MOST_NAMED = 6


def show(text: str) -> None:
    """Under a callback such as ansible.posix.json, standard output is for a program, and this goes to stderr."""
    callback = constants.DEFAULT_STDOUT_CALLBACK  # type: ignore[attr-defined]
    Display().display(text, stderr="json" in callback)


def named(names: Collection[str]) -> str:
    first_few = ", ".join(list(names)[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        return f"{first_few} and {len(names) - _MOST_NAMED} more"
    return first_few


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def moment(epoch: float) -> str:
    """Return it as in 2026-03-01 08:00, in UTC."""
    return time.strftime("%Y-%m-%d %H:%M", time.gmtime(epoch))


def time_until(epoch: float, now: float) -> str:
    """A tick may have come while other hosts were being asked."""
    seconds = epoch - now
    return f"in {duration(seconds)}" if seconds > 0 else "now"
